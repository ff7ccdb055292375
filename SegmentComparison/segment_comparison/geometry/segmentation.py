"""What every input becomes, whether it was a file, an array or a node: segments as masks, meshes or contours."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.contours.regions import Members, Regions, regions_of
from segment_comparison.geometry.contours.slices import Doubt
from segment_comparison.geometry.grid import Floats, Grid, Ints, apply, box_corners
from segment_comparison.geometry.voxels.components import connected
from segment_comparison.geometry.voxels.runs import STEPS, Runs

_PARALLEL_RADIANS = 1e-3
MAX_SEGMENTS = 4096
EMPTY_DIGEST = "empty"


@dataclass(frozen=True, eq=False)
class Mask:
    """Voxels on a lattice. `affine` takes their indices to their centres."""

    runs: Runs
    affine: Floats
    stored: tuple[Ints, Ints] | None = None
    """The lowest and highest index of the array that held the voxels, where that is not the input's full grid."""

    def __bool__(self) -> bool:
        return bool(self.runs)

    def transformed(self, matrix: Floats) -> "Mask":
        return replace(self, affine=matrix @ self.affine)

    @property
    def hull_mm(self) -> Floats:
        """Points whose convex hull holds the shape."""
        low, high = self.runs.bounds
        return apply(self.affine, box_corners(low - 0.5, high + 0.5))


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle surface: `vertices_mm` is (n, 3), and `triangles` is (m, 3) vertex numbers."""

    vertices_mm: Floats
    triangles: Ints

    def __bool__(self) -> bool:
        return len(self.triangles) > 0

    def transformed(self, matrix: Floats) -> "Mesh":
        return replace(self, vertices_mm=apply(matrix, self.vertices_mm))

    @property
    def hull_mm(self) -> Floats:
        return self.vertices_mm

    @cached_property
    def edges(self) -> tuple[Ints, Ints, Ints]:
        """For the three sides of each triangle: the edge's number, and its two ends once equal vertices are one."""
        welded = self.welded().triangles
        first, second = welded.ravel(), np.roll(welded, 1, axis=1).ravel()
        return np.minimum(first, second) * len(self.vertices_mm) + np.maximum(first, second), first, second

    @cached_property
    def shells(self) -> Ints:
        """For each triangle, the number of the connected surface that it belongs to."""
        _, first, second = self.edges
        return connected(int(first.max()) + 1, first, second)[first[::3]]

    def welded(self) -> "Mesh":
        """With equal vertices made one."""
        order = np.lexsort(self.vertices_mm.T[::-1])
        vertices_mm = self.vertices_mm.take(order, axis=0)
        is_new = np.ones(len(order), bool)
        is_new[1:] = (vertices_mm[1:] != vertices_mm[:-1]).any(axis=1)
        numbers = np.empty_like(order)
        numbers[order] = is_new.cumsum() - 1
        return Mesh(vertices_mm[is_new], numbers[self.triangles])

    def shell(self, number: int) -> "Mesh":
        used, triangles = np.unique(self.triangles[self.shells == number], return_inverse=True)
        return Mesh(self.vertices_mm[used], triangles.reshape(-1, 3))

    @cached_property
    def is_closed(self) -> bool:
        """Whether it has an inside: every edge borders an even number of triangles."""
        edges, first, second = self.edges
        return not (np.unique(edges[first != second], return_counts=True)[1] % 2).any()


@dataclass(frozen=True, eq=False)
class Slices:
    """Where each contour's slice begins and ends. Two slices are either the same or do not overlap."""

    normal: Floats
    faces_mm: Floats
    """(n, 2): the bottom and the top, along the normal."""
    doubt: Doubt = ""

    @staticmethod
    def of(normal: Floats, faces_mm: Floats, doubt: Doubt) -> "Slices":
        """With the normal pointing the same way, whichever way it was given."""
        is_reversed = normal[np.abs(normal).argmax()] < 0
        return Slices(0.0 - normal, -faces_mm[:, ::-1], doubt) if is_reversed else Slices(normal, faces_mm, doubt)


@dataclass(frozen=True, eq=False)
class Contours:
    """Closed polygons, each (n, 3), in parallel planes. `regions` says what they enclose."""

    polygons_mm: tuple[Floats, ...]
    slices: Slices | None = None
    """None while it is unknown how thick the contours are. Everything about their solid needs it."""
    is_xor: bool = False
    """Whether contours that cross cancel each other, instead of being joined."""
    members: Members | None = None
    """Set for a union or a consensus of structures."""

    def __bool__(self) -> bool:
        return len(self.polygons_mm) > 0

    def transformed(self, matrix: Floats) -> "Contours":
        moved = replace(self, polygons_mm=tuple(apply(matrix, polygon) for polygon in self.polygons_mm))
        if self.slices is None:
            return moved
        normal = np.linalg.solve(matrix[:3, :3].T, self.normal)
        length = np.linalg.norm(normal)
        faces_mm = (self.slices.faces_mm + normal @ matrix[:3, 3]) / length
        return replace(moved, slices=Slices.of(np.asarray(normal / length, float), faces_mm, self.slices.doubt))

    def is_parallel_to(self, other: "Contours") -> bool:
        return bool(np.linalg.norm(np.cross(self.normal, other.normal)) < _PARALLEL_RADIANS)

    def across(self, normal: Floats) -> "Contours":
        """The same, along a normal that differs from its own by rounding only."""
        assert self.slices is not None
        if (normal == self.normal).all():
            return self
        sign = np.sign(normal @ self.normal)
        faces_mm = sign * self.slices.faces_mm + (normal - sign * self.normal) @ self.hull_mm.mean(axis=0)
        return replace(self, slices=Slices(normal, np.sort(faces_mm), self.slices.doubt))

    @cached_property
    def normal(self) -> Floats:
        """The unit normal of the planes."""
        if self.slices is not None:
            return self.slices.normal
        in_plane = np.concatenate([polygon - polygon.mean(axis=0) for polygon in self.polygons_mm])
        return np.asarray(np.linalg.eigh(in_plane.T @ in_plane)[1][:, 0].round(12) + 0.0)

    @cached_property
    def hull_mm(self) -> Floats:
        """The corners, contour by contour. In memory the corners are innermost, which makes arithmetic much faster."""
        return np.asfortranarray(np.concatenate(self.polygons_mm))

    @property
    def prism_corners_mm(self) -> Floats:
        """The corners at the bottoms of their slices, and then at the tops."""
        assert self.slices is not None
        corners = self.hull_mm.T
        shifts_mm = self.slices.faces_mm.T.repeat(self.corner_counts, axis=1) - np.einsum(
            "i,in->n", self.normal, corners
        )
        return np.asarray((corners[:, None] + self.normal[:, None, None] * shifts_mm).reshape(3, -1).T)

    @cached_property
    def corner_counts(self) -> Ints:
        return np.array([len(polygon) for polygon in self.polygons_mm])

    @property
    def first_corners(self) -> Ints:
        return np.asarray(self.corner_counts.cumsum() - self.corner_counts)

    @cached_property
    def layers(self) -> tuple[Floats, Ints]:
        """The faces of the distinct slices, rising, and for each contour the number of its slice."""
        assert self.slices is not None
        _, firsts, numbers = np.unique(self.slices.faces_mm[:, 0], return_index=True, return_inverse=True)
        return self.slices.faces_mm[firsts], numbers

    @cached_property
    def regions(self) -> Regions:
        members = self.members or Members(np.zeros(len(self.polygons_mm), np.int64), 1)
        return regions_of(self.polygons_mm, self.layers[1], members, self.normal, self.is_xor)


Shape = Mask | Mesh | Contours


def is_open_mesh(shape: Shape) -> bool:
    return isinstance(shape, Mesh) and not shape.is_closed


def content_of(shape: Shape) -> Iterator[NDArray[np.generic]]:
    """Arrays to hash. Saving crops and rounds, so voxels count from their own box, and points are single precision."""
    if isinstance(shape, Mask):
        runs = shape.runs.shifted(-int(shape.runs.bounds[0] @ STEPS))
        yield from (runs.starts, runs.ends)
    else:
        points = shape.vertices_mm[shape.triangles] if isinstance(shape, Mesh) else shape.hull_mm
        yield np.ascontiguousarray(points.astype(np.float32) + np.float32(0))


@dataclass(frozen=True, eq=False)
class Segment:
    """One structure. It owns its data: nothing here is a view of a node or of the caller's array."""

    shape: Shape
    name: str | None = None
    label: int | None = None
    id: str | None = None
    """Slicer's segment ID."""
    code: str | None = None
    """A terminology code that identifies the structure, as `scheme:value`, with `+scheme:value` for a modifier."""
    color: tuple[float, float, float] | None = None
    members: tuple["Segment", ...] = ()
    """The segments whose union it is."""

    @property
    def title(self) -> str:
        return self.name or str(self.label if self.label is not None else self.id)

    @cached_property
    def digest(self) -> str:
        """Changes with the outline, and not with the rest of its file. A spreadsheet cannot take it for a number."""
        if not (shape := self.shape):
            return EMPTY_DIGEST
        digest = hashlib.sha1(usedforsecurity=False)
        for array in content_of(shape):
            digest.update(array.data)
        if isinstance(shape, Mask):
            low, high = shape.runs.bounds
            corners_mm = apply(shape.affine, np.array([low, high + 1]))
            # To 0.01 mm, and not rounded at a half, on which the positions in headers often lie.
            digest.update(np.rint(corners_mm * 100 + 0.17).astype(np.int64).tobytes())
        return f"o{digest.hexdigest()[:12]}"


@dataclass(frozen=True, eq=False)
class Segmentation:
    source: str
    """Names the input in messages and notes: a file's or a node's name, never an absolute path."""
    segments: tuple[Segment, ...]
    grid: Grid | None = None
    """The full grid: the whole image, not the extent that a labelmap is cropped to."""
    calibrated: bool = True
    """False for a picture without a pixel size, whose lengths are pixels."""
    frame_of_reference: str | None = None
    """DICOM's Frame of Reference UID."""
    placement: str | None = None
    """The ID of a node's parent transform. Inputs with different placements were put there on purpose."""
    identity: str | None = None
    """The node's ID or the file's resolved path, equal when both sides come from one input."""
    notes: tuple[str, ...] = ()
    """Sentences for every row that uses this input."""
    is_located: bool = True
    """False for an array or a picture, whose place and directions in the patient are unknown."""
    grey_values: NDArray[Any] | None = None
    """Of a volume node that stands for an image or a dose, if a measure needs them."""

    @property
    def has_contours(self) -> bool:
        return any(isinstance(segment.shape, Contours) for segment in self.segments)

    @cached_property
    def unions(self) -> dict[object, Segment]:
        """Those made so far. Surfaces are kept per segment, so each union must stay one object."""
        return {}

    def transformed(self, matrix: Floats) -> "Segmentation":
        return replace(
            self,
            segments=tuple(replace(segment, shape=segment.shape.transformed(matrix)) for segment in self.segments),
            grid=self.grid and Grid(self.grid.shape, matrix @ self.grid.affine),
        )


@dataclass(frozen=True, eq=False)
class Pair:
    """Two segments to compare. A side is None where that input lacks the structure."""

    name: str
    reference: Segment | None
    test: Segment | None
    unpaired: bool = False
    """The name occurs on one side only, so the pair is listed but not scored."""
    notes: tuple[str, ...] = ()
    ignored: tuple[Segment | None, Segment | None] = (None, None)
    """The voxels of the reference and of the test that nobody annotated. They count on neither side."""

    @property
    def names(self) -> list[str]:
        """Its own name, and then those of its segments."""
        return [self.name, *(segment.title for segment in (self.reference, self.test) if segment)]
