"""A generated export of a planning system: per patient a CT, a plan, its dose, and four structure sets.

The three vendors are invented. Run it as `python -m segment_comparison.samples.export FOLDER`.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import FileMetaDataset

from segment_comparison.geometry.grid import Floats

_SHAPE, _VOXEL_MM = (44, 64, 96), np.array([3.0, 4.0, 4.0])
_HEIGHTS_MM, _ROWS_MM, _COLUMNS_MM = (
    (np.arange(n) - (n - 1) / 2) * mm for n, mm in zip(_SHAPE, _VOXEL_MM, strict=True)
)
_DOSE_STEP_GY = 0.002


class _Organ(NamedTuple):
    centre_mm: tuple[float, float, float]
    """Left, posterior and superior, as DICOM has it."""
    radii_mm: tuple[float, float, float]
    hounsfield: int
    names: tuple[str, ...]
    """The clinic's two, and then one for each vendor."""


_ORGANS = (
    _Organ((0, -22, 30), (32, 26, 22), 10, ("Bladder", "Bladder", "Bladder", "UrinaryBladder", "bladder")),
    _Organ((0, 0, -14), (21, 17, 18), 50, ("Prostate", "Prostate", "Prostate", "Prostate", "prostate")),
    _Organ((0, 34, -5), (14, 13, 45), 30, ("Rectum", "Rectum", "Anorectum", "Rectum", "rectum")),
    _Organ((88, 0, 0), (23, 23, 23), 400, ("Lt Femur", "Femur_L", "Femur_L", "L_Femur", "left femur")),
    _Organ((-88, 0, 0), (23, 23, 23), 400, ("Rt Femur", "Femur_R", "Femur_R", "R_Femur", "right femur")),
    _Organ((0, -4, -48), (9, 9, 8), 40, ("PenileBulb", "Bulb Penile", "PenileBulb", "Penile Bulb", "penile_bulb")),
)
_HELPERS = {"BODY": ((0, 0, 0), (170, 105, 400)), "CouchSurface": ((0, 118, 0), (170, 4, 400))}
_HELPERS |= {"z_opt_ring": ((0, 0, -14), (36, 32, 33)), "PTV": ((0, 0, -14), (29, 25, 26))}
VENDORS = {"Vendor A": 0.5, "Vendor B": 1.0, "Vendor C": 2.0}
"""By manufacturer, the size of its errors in mm."""


def write_export(folder: str | Path, patients: int = 10) -> None:
    """Write one folder for each of the `patients` into `folder`. Every second one has a subfolder per series."""
    for number in range(1, patients + 1):
        for dataset in _patient(number):
            series = dataset.SeriesInstanceUID * (number % 2 == 0)
            save(dataset, Path(folder, f"patient{number:02}", series, f"{dataset.SOPInstanceUID}.dcm"))


def item(**attributes: Any) -> Any:
    """An item of a DICOM sequence with these `attributes`."""
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def dicom_object(sop_class: str, **attributes: Any) -> Any:
    """A new object of that `sop_class`, with these `attributes`."""
    dataset = item(**{"SOPClassUID": sop_class, "SOPInstanceUID": uid.generate_uid(), **attributes})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def save(dataset: Any, path: Path) -> Path:
    """Write `dataset` to `path`, with pydicom 2 or 3."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if pydicom.__version__ < "3":
        dataset.is_little_endian, dataset.is_implicit_VR = True, False
        dataset.save_as(path, write_like_original=False)
    else:
        dataset.save_as(path, enforce_file_format=True)
    return path


def _patient(number: int) -> list[Any]:
    random = np.random.default_rng(number)

    def uid_of(*words: object) -> str:
        return str(uid.generate_uid(entropy_srcs=[str((number, words))]))

    def made(sop_class: str, modality: str, name: object, **attributes: Any) -> Any:
        uids = {"StudyInstanceUID": uid_of("study"), "FrameOfReferenceUID": uid_of("frame")}
        uids |= {
            "SeriesInstanceUID": uid_of(modality, "" if modality == "CT" else name),
            "SOPInstanceUID": uid_of(name),
        }
        patient = {"PatientName": f"Generated^Number{number}", "PatientID": f"GENERATED{number:04}"}
        return dicom_object(sop_class, Modality=modality, **uids, **patient, **attributes)

    def structure_set(label: str, maker: str, shapes: Mapping[str, Any]) -> Any:
        study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=uid_of("CT", ""))])
        regions = list(enumerate(shapes.items(), 1))
        return made(
            uid.RTStructureSetStorage,
            "RTSTRUCT",
            maker,
            StructureSetLabel=label,
            Manufacturer=maker,
            ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[study])],
            StructureSetROISequence=[
                item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=uid_of("frame"))
                for n, (name, _) in regions
            ],
            ROIContourSequence=[
                item(ReferencedROINumber=n, ContourSequence=_contours(*own)) for n, (_, own) in regions
            ],
        )

    shapes = [
        (each.centre_mm + random.normal(0, 1, 3), each.radii_mm * random.uniform(0.9, 1.1, 3)) for each in _ORGANS
    ]
    # The clinic outlines the penile bulb in only some patients.
    drawn = {
        each.names[number % 2]: shape
        for each, shape in zip(_ORGANS[: None if number % 3 else -1], shapes, strict=False)
    }
    objects = [structure_set("Clinic", "Planning system", drawn | _HELPERS)]
    for position, (vendor, error_mm) in enumerate(VENDORS.items(), 2):
        errors = random.normal(0, error_mm, (len(_ORGANS), 2, 3))
        automatic = {
            each.names[position]: shape + error for each, shape, error in zip(_ORGANS, shapes, errors, strict=True)
        }
        objects.append(structure_set("Auto", vendor, automatic | {"External": _HELPERS["BODY"]}))
    ct = np.where(_radius(*_HELPERS["BODY"]) < 1, -80, -1000)
    for organ, shape in zip(_ORGANS, shapes, strict=True):
        ct[_radius(*shape) < 1] = organ.hounsfield
    objects += [
        made(uid.CTImageStorage, "CT", k, RescaleSlope=1, RescaleIntercept=-1024, **_pixels(ct[k] + 1024, k))
        for k in range(_SHAPE[0])
    ]
    planned_on = [item(ReferencedSOPInstanceUID=objects[0].SOPInstanceUID)]
    plan = made(uid.RTPlanStorage, "RTPLAN", "plan", RTPlanLabel="Prostate", ReferencedStructureSetSequence=planned_on)
    dose_gy = 60 / (1 + (_radius(*_HELPERS["PTV"]) / 1.6) ** 6)
    dose = made(
        uid.RTDoseStorage,
        "RTDOSE",
        "dose",
        DoseUnits="GY",
        DoseSummationType="PLAN",
        **_pixels(dose_gy / _DOSE_STEP_GY, 0),
    )
    dose.update({"DoseGridScaling": _DOSE_STEP_GY, "GridFrameOffsetVector": (_HEIGHTS_MM - _HEIGHTS_MM[0]).tolist()})
    dose.update(
        {"NumberOfFrames": _SHAPE[0], "ReferencedRTPlanSequence": [item(ReferencedSOPInstanceUID=plan.SOPInstanceUID)]}
    )
    return [*objects, plan, dose]


def _radius(centre_mm: Any, radii_mm: Any) -> Floats:
    """For each voxel. It is 1 on the ellipsoid."""
    axes = np.ix_(_HEIGHTS_MM, _ROWS_MM, _COLUMNS_MM)[::-1]
    return np.asarray(np.sqrt(sum(((axis - c) / r) ** 2 for axis, c, r in zip(axes, centre_mm, radii_mm, strict=True))))


def _contours(centre_mm: Any, radii_mm: Any) -> list[Any]:
    angles, contours = np.linspace(0, 2 * np.pi, 24, endpoint=False), []
    for height_mm in _HEIGHTS_MM:
        if (square := 1 - ((height_mm - centre_mm[2]) / radii_mm[2]) ** 2) > 0.05:
            x, y = (centre_mm[n] + radii_mm[n] * square**0.5 * wave(angles) for n, wave in enumerate((np.cos, np.sin)))
            points = np.column_stack([x, y, np.full_like(x, height_mm)]).round(2).ravel().tolist()
            contours.append(
                item(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(x), ContourData=points)
            )
    return contours


def _pixels(values: Any, first_slice: int) -> dict[str, Any]:
    return {
        "Rows": _SHAPE[1],
        "Columns": _SHAPE[2],
        "PixelSpacing": _VOXEL_MM[1:].tolist(),
        "SliceThickness": 3,
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "ImagePositionPatient": [float(each) for each in (_COLUMNS_MM[0], _ROWS_MM[0], _HEIGHTS_MM[first_slice])],
        "PixelData": np.rint(values).astype("<u2").tobytes(),
    }


if __name__ == "__main__":
    write_export(sys.argv[1] if len(sys.argv) > 1 else "export")
