"""Two ways to lay the directions from a centre out flat. Map positions run from (0, 0), top left, to (1, 1)."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from segment_comparison.geometry.types import Floats, Ints

GLOBE_ROWS = 120
RING_CELLS = 360
_RING_PIXELS = 360
_RING_RADII = (0.3, 0.5)
_ARRAY_AXES = {"R": "+x", "L": "-x", "A": "+y", "P": "-y", "S": "+z", "I": "-z"}


@dataclass(frozen=True)
class Mark:
    """A direction's name at a map position."""

    label: str
    x: float
    y: float


@dataclass(frozen=True)
class Globe:
    """Hammer's equal-area projection, seen from the front: superior is up and the patient's right is on the left."""

    has_anatomy: bool = True
    """Without it, the marks name the axes of an array that is indexed [z, y, x]."""
    cell_radians = np.sqrt(8) / GLOBE_ROWS

    def cell_image(self) -> Ints:
        """Each pixel's cell, or -1 outside the map."""
        return _globe()[0]

    def cell_directions(self) -> Floats:
        return _globe()[1]

    def flattened(self, offsets_mm: Floats) -> Floats:
        return offsets_mm

    def position(self, directions: Floats) -> tuple[Floats, Floats]:
        """Of unit vectors in RAS."""
        right, anterior, superior = directions.T
        half_longitude, from_axis = np.arctan2(-right, anterior) / 2, np.hypot(right, anterior)
        scale = 2 * np.sqrt(1 + from_axis * np.cos(half_longitude))
        return 0.5 + from_axis * np.sin(half_longitude) / scale, 0.5 - superior / scale

    def cells(self, directions: Floats) -> Ints:
        x, y = self.position(directions)
        rows = (y * GLOBE_ROWS).astype(np.int64).clip(0, GLOBE_ROWS - 1)
        # The rim cuts through pixels: what falls beyond a row's last cell belongs to that cell.
        margins = (self.cell_image() >= 0).argmax(axis=1)[rows]
        columns = (x * 2 * GLOBE_ROWS).astype(np.int64).clip(margins, 2 * GLOBE_ROWS - 1 - margins)
        return np.asarray(self.cell_image()[rows, columns])

    def marks(self) -> tuple[Mark, ...]:
        lateral = float(self.position(np.array([[1.0, 0, 0]]))[0][0])
        on_equator = zip("PRALP", (0.025, lateral, 0.5, 1 - lateral, 0.975), strict=True)
        marks = (*((label, x, 0.5) for label, x in on_equator), ("S", 0.5, 0.05), ("I", 0.5, 0.95))
        return tuple(Mark(label if self.has_anatomy else _ARRAY_AXES[label], x, y) for label, x, y in marks)


@dataclass(frozen=True, eq=False)
class Ring:
    """The angles in a 2D image, anticlockwise from the right of the screen, drawn as a ring."""

    screen_axes: Floats
    edge_labels: tuple[str, ...]
    cell_radians = 2 * np.pi / RING_CELLS

    @property
    def angles_degrees(self) -> Floats:
        """The middle of each cell."""
        return np.degrees((np.arange(RING_CELLS) + 0.5) * self.cell_radians)

    def cell_image(self) -> Ints:
        down, right = (np.indices((_RING_PIXELS, _RING_PIXELS)) + 0.5) / _RING_PIXELS - 0.5
        radii = np.hypot(right, down)
        on_ring = (radii >= _RING_RADII[0]) & (radii <= _RING_RADII[1])
        return np.where(on_ring, self._cell_at(right, -down), -1)

    def cell_directions(self) -> Floats:
        angles = np.radians(self.angles_degrees)
        return np.column_stack([np.cos(angles), np.sin(angles)])

    def flattened(self, offsets_mm: Floats) -> Floats:
        return offsets_mm @ self.screen_axes.T

    def cells(self, directions: Floats) -> Ints:
        return self._cell_at(*directions.T)

    def marks(self) -> tuple[Mark, ...]:
        return tuple(map(Mark, self.edge_labels, (0.72, 0.5, 0.28, 0.5), (0.5, 0.26, 0.5, 0.74)))

    def _cell_at(self, right: Floats, up: Floats) -> Ints:
        return np.asarray(np.floor(np.arctan2(up, right) / self.cell_radians).astype(np.int64) % RING_CELLS)


@cache
def _globe() -> tuple[Ints, Floats]:
    rows, columns = np.indices((GLOBE_ROWS, 2 * GLOBE_ROWS)) + 0.5
    x, y = columns / GLOBE_ROWS - 1, 1 - 2 * rows / GLOBE_ROWS
    inside = x**2 + y**2 < 1
    x, y = x[inside], y[inside]
    z = np.sqrt(2 - x**2 - y**2)
    longitude, superior = 2 * np.arctan2(x * z, z**2 - 1), y * z
    from_axis = np.sqrt(1 - superior**2)
    directions = np.column_stack([-from_axis * np.sin(longitude), from_axis * np.cos(longitude), superior])
    return np.where(inside, inside.cumsum().reshape(inside.shape) - 1, -1), directions
