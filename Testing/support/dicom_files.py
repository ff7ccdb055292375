"""Small DICOM objects on a CT whose slice k lies at z = 30 + 2.5 k, with pixels 0.5 wide and 0.75 high."""

import numpy as np
import pytest
from pydicom.uid import CTImageStorage, RTStructureSetStorage, generate_uid

from segment_comparison.samples.export import dicom_object, item, save


def ct_series(shape=(6, 9, 11), tilt_mm=0.0, heights=None):
    """`heights` puts the slices elsewhere."""
    blank = ("PatientName", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID", "AccessionNumber")
    shared = {f"{name}UID": generate_uid() for name in ("StudyInstance", "SeriesInstance", "FrameOfReference")}
    return [
        dicom_object(
            CTImageStorage,
            **shared,
            **dict.fromkeys(blank, ""),
            PatientID="generated",
            Modality="CT",
            Rows=shape[1],
            Columns=shape[2],
            PixelSpacing=[0.75, 0.5],
            SliceThickness=2.5,
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            ImagePositionPatient=[10, -20 + tilt_mm * k, z],
        )
        for k, z in enumerate(30 + 2.5 * np.arange(shape[0]) if heights is None else heights)
    ]


def with_pixels(series, hounsfield):
    for image, values in zip(series, hounsfield, strict=True):
        image.update({"BitsAllocated": 16, "BitsStored": 16, "HighBit": 15, "PixelRepresentation": 0})
        image.update({"SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2"})
        image.update({"RescaleSlope": 1, "RescaleIntercept": -1024, "PixelData": (values + 1024).tobytes()})
    return series


def save_series(series, folder):
    for number, image in enumerate(series):
        save(image, folder / f"IM{number * 7 % 11}.{number}")
    return folder


def seg(series, array, kind="BINARY", names=("Liver", "Lesion"), **options):
    """Written by highdicom."""
    highdicom = pytest.importorskip("highdicom")
    from pydicom.sr.codedict import codes

    descriptions = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.AnatomicalStructure, code, "MANUAL")
        for number, (name, code) in enumerate(zip(names, (codes.SCT.Liver, codes.SCT.Tissue), strict=False), 1)
    ]
    return highdicom.seg.Segmentation(
        series, array, kind, descriptions, generate_uid(), 2, generate_uid(), 1, "none", "none", "1", "1", **options
    )


def rtstruct(series, structures, kind="CLOSED_PLANAR", lists_images=False):
    """`structures` maps a name to outlines in LPS. An outline of one point is a marker."""
    first = series[0]
    images = {float(each.ImagePositionPatient[2]): each.SOPInstanceUID for each in series if lists_images}
    listed = [item(ReferencedSOPInstanceUID=uid) for uid in images.values()]
    referenced = item(
        RTReferencedSeriesSequence=[item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=listed)]
    )
    return dicom_object(
        RTStructureSetStorage,
        Modality="RTSTRUCT",
        StudyInstanceUID=first.StudyInstanceUID,
        ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[referenced])],
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=first.FrameOfReferenceUID)
            for number, name in enumerate(structures, 1)
        ],
        ROIContourSequence=[
            item(
                ReferencedROINumber=number,
                ROIDisplayColor=[255, 0, 51],
                ContourSequence=[_contour(each, kind, images) for each in outlines],
            )
            for number, outlines in enumerate(structures.values(), 1)
        ][::-1],
    )


def _contour(points, kind, images):
    return item(
        ContourGeometricType="POINT" if len(points) == 1 else kind,
        ContourImageSequence=[item(ReferencedSOPInstanceUID=images[points[0][2]])] if images else [],
        NumberOfContourPoints=len(points),
        ContourData=np.ravel(points).round(6).tolist(),
    )
