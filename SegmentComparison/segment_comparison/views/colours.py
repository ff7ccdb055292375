"""The colours that the model, the map and the figures share. All stay distinct with red-green colour blindness."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.grid import Floats

Colour = tuple[float, float, float]
"""Red, green and blue, each from 0 to 1."""


def _rgb(code: int) -> Colour:
    return (code >> 16) / 255, (code >> 8 & 255) / 255, (code & 255) / 255


@dataclass(frozen=True)
class Scale:
    """Evenly spaced stops, interpolated linearly in RGB."""

    stops: tuple[Colour, ...]

    def positions(self, value_range: tuple[float, float]) -> Floats:
        """The value at each stop."""
        return np.linspace(*value_range, len(self.stops))

    def rgb(self, values: Floats, value_range: tuple[float, float]) -> NDArray[np.uint8]:
        """Bytes along a new last axis. Values outside the range take the nearer end's colour."""
        positions = self.positions(value_range)
        channels = [np.interp(values, positions, channel) for channel in zip(*self.stops, strict=True)]
        return np.asarray(np.rint(255 * np.stack(channels, axis=-1)), np.uint8)


DIVERGING = Scale(tuple(map(_rgb, (0x123F8C, 0x3580C4, 0x8FC1E3, 0xEFEDE8, 0xF6B283, 0xDB5F3B, 0x9B1420))))
SEQUENTIAL = Scale(tuple(map(_rgb, (0xF3F0E2, 0xF8CD72, 0xEE8A3C, 0xC8454F, 0x812570, 0x33125C))))

REFERENCE, TEST = _rgb(0x00A087), _rgb(0xF0A500)
SIDE_COLOURS = {"reference": REFERENCE, "test": TEST}
AGREED, MISSED, EXTRA = _rgb(0xBFBFBA), DIVERGING.stops[1], DIVERGING.stops[-2]

CATEGORIES = tuple(map(_rgb, (0x0072B2, 0xE69F00, 0x009E73, 0xCC79A7, 0x56B4E9, 0xD55E00, 0x6B6B6B)))
"""For methods, raters and other groups."""

OVER, UNDER = "over-segmentation", "under-segmentation"


def category_colours(names: Iterable[str], on_black: bool = False) -> dict[str, Colour]:
    """In the order in which the names first occur. Each further round of the colours is darker, or `on_black` paler."""
    colours = {}
    for number, name in enumerate(dict.fromkeys(names)):
        rounds, place = divmod(number, len(CATEGORIES))
        red, green, blue = (on_black + (channel - on_black) * 0.55**rounds for channel in CATEGORIES[place])
        colours[name] = red, green, blue
    return colours


def default_range(largest_mm: float, signed: bool) -> tuple[float, float]:
    """Up to the largest distance, so that no value is clipped, and with 0 at the neutral colour."""
    limit = largest_mm or 1.0
    return -limit if signed else 0.0, limit
