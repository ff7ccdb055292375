"""DICOM SEG and RTSTRUCT, and the image series that they were drawn on."""
