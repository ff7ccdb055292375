"""Which value of a label image is the background: what the user says, or else 0 unless the image speaks against it."""

import itertools
from collections.abc import Mapping

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.types import Index
from segment_comparison.geometry.voxels.runs import Runs, to_keys, union
from segment_comparison.inputs.colours import label_title
from segment_comparison.inputs.read_options import ReadOptions

_LEAST_SIDE = 8
_MOST_OF_THE_BORDER = 0.75


def without_background(labels: dict[int, Runs], shape: Index, source: str, options: ReadOptions) -> dict[int, Runs]:
    """The segments among an image's values. `labels` holds every value but 0, which may become a segment here."""
    background, named = options.background_label, options.named_values
    if background == 0:
        return labels
    if background is None and 0 not in named:
        value = _surrounding_value(labels, shape)
        if value is None or value in named:
            return labels
        title = label_title(value)
        raise InputError(
            f"{source} has {title} all around its edge, which looks like a background other than 0 or black: give "
            f"--background {title.split()[0]} (background=), or --background 0 if {title} is a structure."
        )
    zero = Runs.box(np.zeros(3, np.int64), np.array(shape) - 1) - union(list(labels.values()))
    values = dict(sorted({0: zero, **labels}.items())) if zero else labels
    if background is None:
        return {value: runs for value, runs in values.items() if value in named}
    if zero and 0 not in named and (background not in labels or _surrounding_value(values, shape) == 0):
        raise InputError(
            f"{source} seems to have 0 or black for its background, but --background (background=) is "
            f"{label_title(background)}: save all inputs with the same background, or name 0 in --labels (labels=) if "
            "it is a structure."
        )
    return {value: runs for value, runs in values.items() if value != background}


def _surrounding_value(labels: Mapping[int, Runs], shape: Index) -> int | None:
    """The value that fills every corner and most of the border, with something else inside. No body or crop does."""
    last = np.array(shape) - 1
    corners = to_keys(np.array(list(itertools.product(*((0, end) for end in last)))).T)
    # Runs are sorted, so only the value of the first voxel needs a look.
    value = next((value for value, runs in labels.items() if runs.starts[0] == corners[0]), None)
    if value is None or sorted(shape)[1] < _LEAST_SIDE or not labels[value].contains(corners).all():
        return None
    margin = (last > 1).astype(np.int64)
    inner = Runs.box(margin, last - margin)
    border_voxels = int(np.prod(shape)) - inner.count
    surrounds = (labels[value] - inner).count > _MOST_OF_THE_BORDER * border_voxels
    return value if surrounds and labels[value].count < np.prod(shape) else None
