"""The distances of one surface by direction from its centroid: a map of the globe, or a ring for a 2D image."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.distances.directed import Directed, LatticeDirected
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.grid import box_corners
from segment_comparison.geometry.meshes.triangles import corners_of, lengths
from segment_comparison.geometry.types import Floats, Ints
from segment_comparison.measures.comparison import Comparison
from segment_comparison.views.orientation import edge_labels, screen_axes, slice_normal
from segment_comparison.views.projections import Globe, Mark, Ring
from segment_comparison.views.sides import (
    SideView,
    chosen_side,
    distances_of,
    farthest_in_groups,
    length_unit,
    outline_of,
)

_NO_SURFACE_RGBA = (128, 128, 128, 110)
# The ball around a voxel looks larger than the voxel. This share of it still covers a face.
_COVERED_SHARE = (2 / 3) ** 0.5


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
    directed, outline, frame = comparison.directed[side], outline_of(comparison, side), comparison.frame
    projection: Globe | Ring = Globe(frame.has_anatomy)
    if frame.flat_axis is not None:
        normal = slice_normal(frame.affine, frame.flat_axis)
        projection = Ring(screen_axes(normal), edge_labels(normal, frame.has_anatomy))
    points_mm, distances = directed.points_mm, distances_of(comparison, side, signed)
    has_voxels = comparison.has_overlaps
    centre_mm = outline.centroid_mm if has_voxels else np.average(points_mm, axis=0, weights=directed.weights)
    offsets_mm = projection.flattened(points_mm - centre_mm)
    shown = _farthest_per_cell(projection, offsets_mm, _sample_radii_mm(directed, projection), distances)
    values = np.where(shown < 0, np.nan, distances[shown])
    unit = length_unit(comparison)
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
    from scipy.spatial import cKDTree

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
    found = cKDTree(cell_directions).query_ball_point(
        directions[farthest[filled]], widest[filled] + projection.cell_radians, return_sorted=False
    )
    near_cells = np.fromiter(itertools.chain.from_iterable(found), np.int64)
    samples = farthest[filled].repeat([len(each) for each in found])
    chords = lengths(cell_directions[near_cells] - directions[samples])
    covers = chords <= _COVERED_SHARE * reaches[samples]
    covering = farthest_in_groups(
        np.append(near_cells[covers], filled), np.append(samples[covers], farthest[filled]), values, count
    )
    nearest = np.append(samples, -1)[farthest_in_groups(near_cells, np.arange(len(samples)), 2 - chords, count)]
    return np.where(covering >= 0, covering, nearest)
