cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(SegmentComparison)

# The public address is kept in one place: scm_url in the Extensions Index entry, to be filled in on publishing.
file(READ "${CMAKE_CURRENT_SOURCE_DIR}/Resources/${PROJECT_NAME}.json" index_entry)
string(JSON repository GET "${index_entry}" scm_url)
string(JSON revision GET "${index_entry}" scm_revision)
if(repository)
  string(REGEX REPLACE "\\.git$" "" EXTENSION_HOMEPAGE "${repository}")
  string(REPLACE "//github.com/" "//raw.githubusercontent.com/" raw_files "${EXTENSION_HOMEPAGE}/${revision}")
  set(EXTENSION_ICONURL "${raw_files}/Resources/${PROJECT_NAME}.png")
  set(EXTENSION_SCREENSHOTURLS "${raw_files}/Resources/Screenshots/panel.png")
else()
  set(EXTENSION_HOMEPAGE "NA")
  set(EXTENSION_ICONURL "NA")
  set(EXTENSION_SCREENSHOTURLS "NA")
endif()
set(EXTENSION_CONTRIBUTORS "The SegmentComparison contributors")
set(EXTENSION_DESCRIPTION "Shows how much and where segmentations differ, for one pair, a batch or an observer study.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(SegmentComparison)
if(BUILD_TESTING)
  add_subdirectory(Testing)
endif()

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
