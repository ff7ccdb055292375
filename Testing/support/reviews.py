"""A small run to review, and painting into its open outline."""

import numpy as np

from segment_comparison import batch
from segment_comparison.samples import Labelmap
from support.cohorts import boxes

NAMES = ("Liver", "Spleen")


def save_project(folder, cases=3, ending=".seg.nrrd"):
    """In case n, the liver of method A is moved by n mm and that of B by 4. B has no spleen in case 1.

    The image of case n is 100 + n inside the reference's liver, and air elsewhere.
    """
    for number in range(cases):
        reference = boxes(0, 0, names=NAMES)
        reference.save(folder / "manual" / f"p{number}{ending}")
        boxes(number % 5, 0, names=NAMES).save(folder / "A" / f"p{number}{ending}")
        drawn = (4, None) if number == 1 else (4, 1)
        boxes(*drawn, names=NAMES[: 1 + (number != 1)]).save(folder / "B" / f"p{number}{ending}")
        grey = np.where(reference.array == 1, 100 + number, -1000).astype(np.int16)
        Labelmap(grey, reference.spacing_mm).save(folder / "images" / f"p{number}_0000.nii.gz")
    return folder


def run_project(folder, **options):
    options = {"image": folder / "images", "out": folder / "out", "report": False, "workers": 1} | options
    return batch(folder / "manual", [folder / "A", folder / "B"], **options)


def paint(node, array, segment=0):
    """Make one segment of `node` that array, which covers the whole grid of `boxes`."""
    import slicer

    from segment_comparison.mrml.types import ijk_to_ras
    from support import nodes

    held = node.GetSegmentation()
    layer = nodes.image(array.astype(np.uint8))
    layer.SetImageToWorldMatrix(ijk_to_ras(Labelmap(array, (1.0, 1.0, 1.0)).affine))
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    assert logic.SetBinaryLabelmapToSegment(layer, node, held.GetNthSegmentID(segment), logic.MODE_REPLACE)
