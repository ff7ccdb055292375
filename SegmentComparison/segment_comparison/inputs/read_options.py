"""The options that say how an input is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from segment_comparison.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    spacing: Sequence[float] | None = None
    """Of arrays, in mm, in their axis order."""
    pixel_size: float | Sequence[float] | None = None
    """Of PNG and TIFF pictures, in mm: one number, or width and height."""
    threshold: float | None = None
    """Of probability maps: values at or above it are inside."""
    image: str | Path | None = None
    """The image, such as a CT series, whose grid an input takes if it has none, such as an RTSTRUCT or a mesh."""
    background: int | str | None = None
    """The voxel value or the colour that is background. By default it is 0, or black."""
    mesh_space: str | None = None
    """LPS or RAS, for mesh files that do not say."""
    named_values: frozenset[int] = frozenset()
    """The voxel values that the user's label table gives to structures. They are labels, whatever they look like."""

    def __post_init__(self) -> None:
        threshold: Any = self.threshold
        if threshold is not None and not (isinstance(threshold, Real) and 0 < float(threshold) <= 255):
            raise InputError(f"The threshold is {threshold!r}: give a number above 0 and up to 1, such as 0.5.")


DEFAULT_READING = ReadOptions()
