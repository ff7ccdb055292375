"""A first guess at a mapping, from how the segments overlap. The user checks it: it never pairs anything by itself."""

from collections.abc import Iterable

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.alignment import Frame, align
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.shapes import is_open_mesh
from segment_comparison.geometry.voxels.runs import Runs

# Neighbouring organs share a few voxels where one input draws their border differently.
_LEAST_DICE = 0.1


def overlapping_segments(
    reference: Segmentation, test: Segmentation, own: Iterable[int], others: Iterable[int]
) -> dict[int, int]:
    """Pair the reference's segments at the positions `own` with the test's at `others`, the highest Dice first."""
    try:
        frame = align([reference, test], "physical")
        first, second = _voxels(reference, own, frame), _voxels(test, others, frame)
    except InputError:
        return {}
    if not first or not second:
        return {}
    positions, boxes = np.array(list(second)), np.array([runs.bounds for runs in second.values()])
    dices = {}
    for one, runs in first.items():
        low, high = runs.bounds
        for other in positions[((boxes[:, 0] <= high) & (boxes[:, 1] >= low)).all(axis=1)].tolist():
            dices[one, other] = 2 * (runs & second[other]).count / (runs.count + second[other].count)
    partners: dict[int, int] = {}
    for one, other in sorted(dices, key=dices.__getitem__, reverse=True):
        if dices[one, other] >= _LEAST_DICE and one not in partners and other not in partners.values():
            partners[one] = other
    return partners


def _voxels(owner: Segmentation, positions: Iterable[int], frame: Frame) -> dict[int, Runs]:
    shapes = {position: owner.segments[position].shape for position in positions}
    solids = {position: shape for position, shape in shapes.items() if shape and not is_open_mesh(shape)}
    return {position: runs for position, shape in solids.items() if (runs := frame.voxels(shape)[0])}
