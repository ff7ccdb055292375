"""An image whose header is known and whose voxels are yet to be read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Floats, Grid, checked_grid, spacing_mm
from segment_comparison.geometry.segmentation import Mask, Segment, Segmentation
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.values import UNSCALED, Blocks, Scale, image_labels

_UNITS = {
    1000.0: "m meter metre",
    10.0: "cm centimeter centimetre",
    1.0: "mm millimeter millimetre",
    1e-3: "um \N{GREEK SMALL LETTER MU}m micron micrometer micrometre",
    1e-6: "nm nanometer nanometre",
    0.0: "px pixel voxel",
}


@dataclass(frozen=True, eq=False)
class Image:
    origin: Path | str
    """A file's path, or what to call an image in memory."""
    grid: Grid
    blocks: Blocks
    scale: Scale = UNSCALED
    notes: tuple[str, ...] = ()
    has_voxel_size: bool = True
    """If not, lengths are in pixels until `pixel_size` says otherwise."""
    is_located: bool = True
    """Whether the header places the image in the patient."""
    is_lossy: bool = False
    label_names: Mapping[int, str] = field(default_factory=dict)
    """What the header calls the label values."""

    def segmentation(self, options: ReadOptions) -> Segmentation:
        """One unnamed segment per label."""
        name = self.origin.name if isinstance(self.origin, Path) else self.origin
        grid, is_sized_by_user = self.grid, not self.has_voxel_size and options.pixel_size is not None
        if is_sized_by_user:
            sizes = checked_lengths(options.pixel_size, 2 if grid.shape[0] == 1 else 3, "pixel size")
            stretch = [*sizes, 1][2::-1] / spacing_mm(grid.affine)
            grid = Grid(grid.shape, grid.affine @ np.diag([*stretch, 1]))
        labels, remark = image_labels(self.blocks, grid.shape, str(self.origin), options, self.scale, self.is_lossy)
        # A name is only the ID, so that the segment still pairs by its value with a label map that has no names.
        segments = tuple(
            Segment(Mask(runs, grid.affine), label=label, id=self.label_names.get(label))
            for label, runs in labels.items()
        )
        notes = (*self.notes, f"{name} {remark}.") if remark else self.notes
        calibrated = self.has_voxel_size or is_sized_by_user
        return Segmentation(name, segments, grid, calibrated, notes=notes, is_located=self.is_located)


def mm_per_unit(unit: str, path: Path) -> float:
    """The length of a `unit` that the header at `path` names: 1 if it names none, and 0 for pixels."""
    word = unit.strip().casefold() or "mm"
    for length_mm, names in _UNITS.items():
        if word in names.split() or (len(word) > 3 and word.removesuffix("s") in names.split()):
            return length_mm
    raise InputError(f"{path} gives its lengths in the unknown unit {unit!r}: export it in mm.")


def checked_numbers(array: NDArray[Any], source: str) -> NDArray[Any]:
    """The `array`, if its values can be labels. `source` names it in the refusal."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{source} holds values of type {array.dtype}: give integers, floats or booleans.")
    return array


def checked_lengths(given: float | Sequence[float] | None, count: int, option: str) -> list[float]:
    """`count` positive lengths, from that many numbers or from one."""
    try:
        lengths = np.asarray(given, float)
    except (TypeError, ValueError):
        lengths = np.empty(0)
    if lengths.shape not in ((), (1,), (count,)) or not (np.isfinite(lengths) & (lengths > 0)).all():
        raise InputError(f"The {option} is {given!r}: give {count} positive numbers in mm, one for each axis.")
    return [float(length) for length in np.broadcast_to(lengths, count)]


def grid_from_header(sizes: Sequence[int], ijk_to_ras: Floats, origin: Path | str) -> Grid:
    """The [k, j, i] grid of a header that lists its axes as i, j, k and any further ones."""
    if not sizes or min(sizes) < 1:
        raise InputError(f"{origin} has no voxels (its size is {' × '.join(map(str, sizes))}): export it again.")
    if (volumes := math.prod(sizes[3:])) > 1:
        raise several_volumes(origin, volumes)
    shape = [*sizes, 1, 1][:3]
    affine = np.array(ijk_to_ras, float)
    with np.errstate(all="ignore"):  # what overflows is refused as singular
        if shape[2] == 1 and not affine[:3, 2].any():  # a 2D header need not say how thick the slice is
            normal = np.cross(affine[:3, 0], affine[:3, 1])
            affine[:3, 2] = normal / np.linalg.norm(normal)
        return checked_grid(shape[::-1], affine[:, [2, 1, 0, 3]], str(origin))


def several_volumes(origin: Path | str, count: int) -> InputError:
    return InputError(
        f"{origin} is a time series or has several channels ({count} values per voxel): "
        "save the one to compare as a 3D label map."
    )
