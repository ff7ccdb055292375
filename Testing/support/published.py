"""Values that other projects publish for the public data."""

from dataclasses import dataclass, field

import numpy as np

from segment_comparison import compare
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import read_segmentation

_RECTUM = "contours/EclipseProstate_Rectum.seg.vtm"
_SLICERRT_COLUMNS = (
    *("hausdorff_mm", "mean_distance_mm", "hausdorff95_mm", "dice"),
    *("true_positives_percent", "true_negatives_percent", "false_positives_percent", "false_negatives_percent"),
)


@dataclass(frozen=True)
class Published:
    source: str
    case: str
    reference: str
    test: str
    values: dict
    options: dict = field(default_factory=dict)
    relative: float = 0.0
    absolute: float = 1e-9
    shift_mm: float = 0.0
    """Moves the test input to the right."""

    def row(self, folder):
        move = np.eye(4)
        move[0, 3] = self.shift_mm
        test = read_segmentation(folder / self.test, ReadOptions()).transformed(move)
        (row,) = compare(folder / self.reference, test, **self.options).rows()
        return row | {"absolute_volume_difference_percent": abs(row["volume_difference_percent"])}


def _slicerrt(case, test, values, shift_mm=0.0):
    options = {"convention": "slicerrt", "align": "physical"}
    named = dict(zip(_SLICERRT_COLUMNS[: len(values)], values, strict=True))
    return Published("SlicerRT's tests", case, _RECTUM, test, named, options, 1e-3, shift_mm=shift_mm)


PUBLISHED = (
    Published(
        "CHAOS challenge",
        "liver, open border",
        "liver-ct/reference.nii.gz",
        "liver-ct/test.nii.gz",
        {"dice": 0.978, "absolute_volume_difference_percent": 0.665, "mean_distance_mm": 0.734, "hausdorff_mm": 14},
        {"border": "open"},
        absolute=5e-4,
    ),
    _slicerrt(
        "rectum, expanded",
        "contours/EclipseProstate_Expanded_5_5_5_Rectum.seg.nrrd",
        (8.34375, 5.17621, 6.07853, 0.542084, 11.2075, 69.8579, 18.9346, 0),
    ),
    _slicerrt("rectum, itself", _RECTUM, (0, 0, 0, 1, 22.528, 77.472, 0, 0)),
    # Its four percentages are left out: they imply a box of 39 × 41 × 42 voxels, a row more than the labelmaps span.
    _slicerrt("rectum, moved 5 mm", _RECTUM, (4.88281, 2.13749, 4.68861, 0.700964), 5),
    Published(
        "MeshMetrics' examples",
        "concentric spheres",
        "meshes/example_3d_ref_mesh.obj",
        "meshes/example_3d_pred_mesh.obj",
        {"hausdorff_mm": 14.995325, "hausdorff95_mm": 14.993502, "mean_distance_mm": 14.983291},
        absolute=0.01,
    ),
)
