"""Voxel values as labels: what counts as a label, a probability or a grey value."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import MAX_SEGMENTS
from segment_comparison.geometry.types import Index, Ints
from segment_comparison.geometry.voxels.encoding import encode_blocks
from segment_comparison.geometry.voxels.runs import Runs

Blocks = Callable[[], Iterable[NDArray[Any]]]
"""Reads an image from its start: flat pieces in C order, each a whole number of rows."""
Scale = tuple[float, float]
"""The slope and the intercept that turn stored numbers into values."""

UNSCALED = (1.0, 0.0)
_NEAR_INTEGER = 0.002
_LARGEST_LABEL = 2**53
_FEW_LABELS = 64
_FEW_SHADES = 16
_GIVE_LABELS = "give its segmentation instead"


class _NotLabels(InputError):
    """Values that a threshold may still turn into a mask."""


def encode_labels(
    blocks: Blocks, shape: Index, source: str, threshold: float | None = None, scale: Scale = UNSCALED
) -> tuple[dict[int, Runs], bool]:
    """The runs of each label, and whether that took the threshold.

    A label map ignores the threshold, so that it keeps its labels when the other input is a probability map.
    """
    check = _LabelCheck(source, scale)
    try:
        labels = encode_blocks(check.watch(blocks()), shape, check)
        check_segment_count(len(labels), source)
        return labels, False
    except _NotLabels as refusal:
        if threshold is None:
            raise InputError(str(refusal)) from None
    return encode_blocks(_thresholded(blocks(), source, threshold, scale), shape), True


def check_segment_count(count: int, source: str) -> None:
    if count > MAX_SEGMENTS:
        raise InputError(f"{source} has {count:,} segments, past the limit of {MAX_SEGMENTS:,}: split it.")


def threshold_note(name: str, threshold: float | None) -> str:
    return f"{name} is a probability map: values of {threshold:g} or more count as inside."


class _LabelCheck:
    """Sees one value per run, so a clean label map costs next to nothing and a grey image is refused early."""

    def __init__(self, source: str, scale: Scale) -> None:
        self._source, self._scale = source, scale
        # Labels stored as scaled integers are off by up to half a step.
        self._tolerance = _NEAR_INTEGER + (abs(scale[0]) / 2 if abs(scale[0]) < 1 else 0)
        self._block: NDArray[Any] = np.empty(0)
        self._seen: set[int] = set()
        self._runs = self._lone_voxels = 0
        self._shades: set[int] = set()
        self._all_runs = self._ramp_voxels = 0

    def watch(self, blocks: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        for block in blocks:
            self._block = block
            yield block

    def __call__(self, stored: NDArray[Any]) -> Ints:
        values = _scaled(stored, self._scale)
        low, high = _finite_range(values, self._source)
        if max(-low, high) > _LARGEST_LABEL:
            raise self._grey("values too large to be labels")
        if values.dtype.kind == "f":
            rounded = np.rint(values)
            errors = np.abs(values - rounded)
            if errors.max() > self._tolerance:
                raise self._fractional(float(values[errors.argmax()]), low, high)
            values = rounded
        labels = values.astype(np.int64)
        if low < 0 or high > _FEW_LABELS:
            self._check_variety(labels)
        if high > _FEW_SHADES and self._is_shaded(labels):
            raise self._grey("values that rise and fall gradually, as at a smoothed edge")
        return labels

    def _is_shaded(self, labels: Ints) -> bool:
        """Whether most runs are one voxel whose value lies between its neighbours'. In noise, a third are."""
        runs, is_rising = int(np.count_nonzero(labels)), labels[1:] > labels[:-1]
        self._all_runs += runs
        if np.count_nonzero(is_rising[1:] == is_rising[:-1]) <= 0.4 * runs:
            return False
        self._shades.update(np.unique(labels).tolist())
        before, voxel, after = self._block[:-2], self._block[1:-1], self._block[2:]
        on_ramp = ((before < voxel) & (voxel < after)) | ((before > voxel) & (voxel > after))
        self._ramp_voxels += int(np.count_nonzero(on_ramp & (np.abs(voxel) > _NEAR_INTEGER)))
        # 255 is where a mask with smoothed edges is solid.
        is_varied = len(self._shades) > (4 if max(self._shades) == 255 else _FEW_SHADES)
        return is_varied and self._ramp_voxels > max(0.4 * self._all_runs, 3 * len(self._shades))

    def _check_variety(self, labels: Ints) -> None:
        ordered = np.sort(labels)
        self._seen.update(ordered[1:][ordered[1:] != ordered[:-1]].tolist(), ordered[:1].tolist())
        self._seen.discard(0)
        if len(self._seen) > MAX_SEGMENTS:
            raise self._grey(f"more different values than the limit of {MAX_SEGMENTS:,} segments")
        if len(self._seen) > _FEW_LABELS and (sum(value < 0 for value in self._seen) > 8 or self._is_textured(labels)):
            raise self._grey("many values that change from voxel to voxel")

    def _is_textured(self, labels: Ints) -> bool:
        """Whether many runs are one voxel beside another value. Speckle and vessels border the background instead."""
        filled = labels != 0
        runs = np.count_nonzero(filled)
        self._runs += int(runs)
        if np.count_nonzero(filled[1:] & filled[:-1]) > 0.2 * runs:
            before, voxel, after = self._block[:-2], self._block[1:-1], self._block[2:]
            lone = (voxel != before) & (voxel != after) & (voxel != 0) & ((before != 0) | (after != 0))
            self._lone_voxels += int(np.count_nonzero(lone))
        return self._lone_voxels > max(0.45 * self._runs, 3 * len(self._seen))

    def _grey(self, evidence: str) -> _NotLabels:
        seen = self._seen | self._shades
        bytes_ = min(seen, default=-1) >= 0 and max(seen, default=256) <= 255
        hint = ", or --threshold if it is a probability map from 0 to 255" if bytes_ else ""
        return _NotLabels(f"{self._source} looks like a grey-value image ({evidence}): {_GIVE_LABELS}{hint}.")

    def _fractional(self, example: float, low: float, high: float) -> _NotLabels:
        if low >= -_NEAR_INTEGER and high <= 1 + _NEAR_INTEGER:
            return _NotLabels(
                f"{self._source} looks like a probability map (it holds values such as {example:.4g}): "
                "give --threshold (threshold=), for example 0.5."
            )
        return _NotLabels(
            f"{self._source} looks like a grey-value image or an interpolated label map (it holds values such as "
            f"{example:.6g}): give a segmentation with whole-number labels, resampled by nearest neighbour."
        )


def _thresholded(
    blocks: Iterable[NDArray[Any]], source: str, threshold: float, scale: Scale
) -> Iterator[NDArray[np.bool_]]:
    top = 1 if threshold <= 1 else 255
    highest = 0.0
    for block in blocks:
        values = _scaled(block, scale)
        low, high = _finite_range(values, source)
        if low < -_NEAR_INTEGER or high > top + _NEAR_INTEGER:
            raise InputError(
                f"{source} looks like a grey-value image, not a probability map from 0 to {top} (it holds "
                f"{low if low < 0 else high:.6g}): {_GIVE_LABELS}, or a threshold on the map's scale (up to 1 or 255)."
            )
        highest = max(highest, high)
        yield values >= threshold
    if highest <= 1 < threshold:
        raise InputError(
            f"{source} holds probabilities from 0 to 1: give a threshold in that range, not {threshold:g}."
        )


def _scaled(stored: NDArray[Any], scale: Scale) -> NDArray[Any]:
    if scale == UNSCALED:
        return stored
    with np.errstate(all="ignore"):  # what overflows is refused as infinite
        return stored.astype(np.float64) * scale[0] + scale[1]


def _finite_range(values: NDArray[Any], source: str) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise InputError(f"{source} holds NaN or infinite voxels: set them to 0 (background) or to a label.")
    return low, high
