"""The distances of one surface by direction from its centroid: a map of the globe, or a ring for a 2D image."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.distances.directed import Directed, LatticeDirected
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.grid import Floats, Ints, box_corners, slice_normal
from segment_comparison.geometry.meshes.triangles import corners_of, lengths
from segment_comparison.geometry.voxels.runs import ranges
from segment_comparison.measures.comparison import Comparison
from segment_comparison.views.sides import SideView, chosen_side, distances_of, farthest_in_groups, solid_of

GLOBE_ROWS = 120
RING_CELLS = 360
_RING_PIXELS = 360
_BAND_RADIANS = 0.03
_RING_RADII = (0.3, 0.5)
ARRAY_AXES = {"R": "+x", "L": "-x", "A": "+y", "P": "-y", "S": "+z", "I": "-z"}
_RIGHT_AND_UP = np.array([[(0, -1, 0), (0, 0, 1)], [(-1, 0, 0), (0, 0, 1)], [(-1, 0, 0), (0, 1, 0)]], float)
_EDGES = ("PSAI", "LSRI", "LARP")
_NO_SURFACE_RGBA = (128, 128, 128, 110)
# The ball around a voxel looks larger than the voxel. This share of it still covers a face.
_COVERED_SHARE = (2 / 3) ** 0.5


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
        return tuple(Mark(label if self.has_anatomy else ARRAY_AXES[label], x, y) for label, x, y in marks)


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


def nearest_plane(normal: Floats) -> int:
    return int(np.abs(normal).argmax())


def screen_axes(normal: Floats) -> Floats:
    """(2, 3): the unit vectors in the slice that point right and up in a radiological display."""
    right, up = _RIGHT_AND_UP[nearest_plane(normal)]
    right = right - (right @ normal) * normal
    right /= np.linalg.norm(right)
    across = np.cross(normal, right)
    return np.array([right, across * np.sign(across @ up)])


def edge_labels(normal: Floats, has_anatomy: bool) -> tuple[str, ...]:
    """For the right, top, left and bottom. An array or a picture has no anatomical directions."""
    return tuple(_EDGES[nearest_plane(normal)]) if has_anatomy else ("right", "top", "left", "bottom")


@dataclass(frozen=True, eq=False)
class DistanceMap(SideView):
    """`distances_mm` holds each cell's largest distance, and NaN where no surface lies in that direction."""

    projection: Globe | Ring
    points_mm: NDArray[np.float32]
    """The RAS point that gives each cell its distance."""

    @property
    def marks(self) -> tuple[Mark, ...]:
        return self.projection.marks()

    @property
    def farthest_position(self) -> tuple[float, float]:
        """Where the largest distance lies on the map. A stray voxel is easily overlooked without a mark."""
        sizes = np.abs(self.image_mm())
        pixels = np.argwhere(sizes == np.nanmax(sizes))
        y, x = (pixels[lengths(pixels - pixels.mean(axis=0)).argmin()] + 0.5) / sizes.shape
        return float(x), float(y)

    def image_mm(self) -> Floats:
        """The distances as a picture, top row first. NaN outside the map too."""
        return np.append(self.distances_mm, np.nan)[self.projection.cell_image()]

    def rgba(self, range_mm: tuple[float, float] | None = None) -> NDArray[np.uint8]:
        """(rows, columns, 4) in the model's colours: transparent outside the map, grey where there is no surface."""
        colours = np.zeros((len(self.distances_mm) + 1, 4), np.uint8)
        colours[:-1, :3] = self.scale.rgb(np.nan_to_num(self.distances_mm), range_mm or self.range_mm)
        colours[:-1, 3] = 255
        colours[:-1][np.isnan(self.distances_mm)] = _NO_SURFACE_RGBA
        return colours[self.projection.cell_image()]

    def look_up(self, x: float, y: float) -> tuple[Floats, float] | None:
        """The RAS point and the distance at a map position, from (0, 0) top left to (1, 1); None if there is none."""
        cells = self.projection.cell_image()
        cell = cells[int(y * cells.shape[0]), int(x * cells.shape[1])] if 0 <= x < 1 and 0 <= y < 1 else -1
        if cell < 0 or np.isnan(self.distances_mm[cell]):
            return None
        return self.points_mm[cell].astype(float), float(self.distances_mm[cell])


def distance_map(comparison: Comparison, side: str | None = None, signed: bool = True) -> DistanceMap:
    """The map of "reference" or "test"; by default the side with the larger directed Hausdorff distance."""
    side = chosen_side(comparison, side)
    directed, solid, lattice = comparison.directed[side].detailed, solid_of(comparison, side), comparison.lattice
    projection: Globe | Ring = Globe(lattice.has_anatomy)
    if lattice.flat_axis is not None:
        normal = slice_normal(lattice.affine, lattice.flat_axis)
        projection = Ring(screen_axes(normal), edge_labels(normal, lattice.has_anatomy))
    points_mm, distances = directed.points_mm, distances_of(comparison, side, signed)
    has_voxels = comparison.has_overlaps
    centre_mm = solid.centroid_mm if has_voxels else np.average(points_mm, axis=0, weights=directed.weights)
    offsets_mm = projection.flattened(points_mm - centre_mm)
    shown = _farthest_per_cell(projection, offsets_mm, _sample_radii_mm(directed, projection), distances)
    values = np.where(shown < 0, np.nan, distances[shown])
    unit = comparison.lattice.unit
    return DistanceMap(comparison.name, side, signed, unit, values, projection, points_mm[shown].astype(np.float32))


def _sample_radii_mm(directed: Directed, projection: Globe | Ring) -> Floats:
    """Of a ball that holds the piece of surface that each sample stands for. One value serves for a lattice."""
    if isinstance(directed, MeshDirected):
        to_corners = corners_of(directed.mesh) - directed.points_mm[:, None]
    else:
        assert isinstance(directed, LatticeDirected)
        to_corners = box_corners(np.full(3, -0.5), np.full(3, 0.5))[None] @ directed.surface.affine[:3, :3].T
    return np.asarray(lengths(projection.flattened(to_corners)).max(axis=1))


def _farthest_per_cell(projection: Globe | Ring, offsets_mm: Floats, radii_mm: Floats, values: Floats) -> Ints:
    """A sample counts in every cell that its piece of surface covers, so that a coarse surface leaves no speckle."""
    cell_directions = projection.cell_directions()
    count = len(cell_directions)
    lengths_mm = np.maximum(lengths(offsets_mm), 1e-9)
    directions = offsets_mm / lengths_mm[:, None]
    half_angles = np.where(radii_mm < lengths_mm, np.arcsin(np.minimum(radii_mm / lengths_mm, 1)), np.pi)
    reaches = 2 * np.sin(half_angles / 2)
    cells = projection.cells(directions)
    farthest = farthest_in_groups(cells, np.arange(len(cells)), values, count)
    widest = np.zeros(count)
    np.maximum.at(widest, cells, reaches)

    # Only each cell's farthest sample spreads. Where that leaves a gap, the nearest of them fills it.
    filled = np.flatnonzero(farthest >= 0)
    owners, near_cells, chords = _cells_near(
        cell_directions, directions[farthest[filled]], widest[filled] + projection.cell_radians
    )
    samples = farthest[filled][owners]
    covers = chords <= _COVERED_SHARE * reaches[samples]
    covering = farthest_in_groups(
        np.append(near_cells[covers], filled), np.append(samples[covers], farthest[filled]), values, count
    )
    nearest = np.append(samples, -1)[farthest_in_groups(near_cells, np.arange(len(samples)), 2 - chords, count)]
    return np.where(covering >= 0, covering, nearest)


def _cells_near(cells: Floats, directions: Floats, reaches: Floats) -> tuple[Ints, Ints, Floats]:
    """Each of the `directions` with each of the `cells` whose chord to it is within its reach, and those chords.

    All are unit vectors. The cells are sorted into bands of latitude, so that a band's candidates lie together.
    """
    (cell_latitudes, cell_longitudes), (latitudes, longitudes) = (
        _latitudes_and_longitudes(cells),
        _latitudes_and_longitudes(directions),
    )
    # Each band holds its cells for three turns, so that no stretch of it has to wrap around.
    turns = np.floor(cell_latitudes / _BAND_RADIANS) * 20 + cell_longitudes + 2 * np.pi * np.arange(-1, 2)[:, None]
    order = turns.argsort(axis=None)
    angles = 2 * np.arcsin(np.minimum(reaches / 2, 1)) + 1e-9
    first, last = (
        np.floor((latitudes + sign * angles).clip(-2, 2) / _BAND_RADIANS).astype(np.int64) for sign in (-1, 1)
    )
    has_pole = np.abs(latitudes) + angles >= np.pi / 2
    widths = np.where(has_pole, np.pi, np.arcsin(np.where(has_pole, 1, np.sin(angles) / np.cos(latitudes))))
    owners = np.arange(len(first)).repeat(last - first + 1)
    middles = ranges(first, last - first + 1) * 20 + longitudes[owners]
    starts, ends = (turns.take(order).searchsorted(middles + sign * widths[owners]) for sign in (-1, 1))
    owners, found = owners.repeat(ends - starts), order[ranges(starts, ends - starts)] % len(cells)
    chords = lengths(cells.take(found, axis=0) - directions.take(owners, axis=0))
    is_near = chords <= reaches[owners]
    return owners[is_near], found[is_near], chords[is_near]


def _latitudes_and_longitudes(directions: Floats) -> tuple[Floats, Floats]:
    x, y, *z = directions.T
    return np.arcsin(np.clip(z[0], -1, 1)) if z else np.zeros(len(x)), np.arctan2(y, x)
