# The self-test, on the module as it was built. All other tests run with pytest.
slicer_add_python_unittest(SCRIPT ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/SegmentCompare.py)
