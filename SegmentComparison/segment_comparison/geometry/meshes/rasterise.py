"""Meshes and planar contours as voxels.

A mesh is cut by each plane of the lattice into line segments, and these by each row into crossings, between which
lie the runs. Every interval is half-open and every edge is followed from its lower end, so a row through an edge
or a vertex crosses exactly one of the triangles there. Contours become the prisms that they stand for.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.contours.prisms import prisms
from segment_comparison.geometry.contours.regions import REPEATED
from segment_comparison.geometry.contours.slices import usual_length_mm
from segment_comparison.geometry.contours.thickness import as_thick_as
from segment_comparison.geometry.grid import Bools, Floats, Ints, spacing_mm, translated
from segment_comparison.geometry.segmentation import Contours, Mesh
from segment_comparison.geometry.voxels.lattice import nearest_voxel_map, reindexed
from segment_comparison.geometry.voxels.runs import Runs, in_at_least, ranges, to_keys, voted

_CUTS_AT_A_TIME = 1 << 18
_ROUNDING = 4e-7
_TIE_VOXELS = 1e-7
_MOST_SHELLS = 200
_COARSEST_MM = 1.0
_VOXELS_ACROSS_SMALLEST = 128
_MOST_VOXELS_ACROSS_ALL = 2048


def rasterise(shape: Mesh | Contours, affine: Floats) -> Runs:
    """The voxels of the lattice whose centres lie inside the shape. A shell or a contour within another is a hole.

    A centre on the surface is inside on one of two opposite faces, so a 10 mm cube holds 1,000 voxels of 1 mm.
    Contours of unknown thickness fill one slice of the lattice.
    """
    if not shape:
        return Runs.empty()
    if isinstance(shape, Mesh):
        if not shape.is_closed:
            raise InputError("An open mesh has no inside, so it has no voxels: close its holes, or use a labelmap.")
        return _solid(shape, affine)
    # Cutting along the contours' own planes spares cutting the prisms' caps.
    steps_mm = np.abs(shape.normal @ affine[:3, :3])
    across = int((steps_mm / spacing_mm(affine)).argmax())
    order = [across, *(axis for axis in range(3) if axis != across)]
    runs = _filled(shape if shape.slices else as_thick_as(shape, float(steps_mm[across])), affine[:, [*order, 3]])
    return reindexed(runs, np.eye(4, dtype=np.int64)[:3, [*order, 3]]) if runs else runs


def lattice_for(shapes: Sequence[Mesh | Contours], finest_mm: float = 1e-6) -> Floats:
    """A lattice for shapes that have no voxels of their own. It does not depend on their order.

    The spacing is a power of two in millimetres. Where there are contours, the planes are theirs.
    """
    boxes = np.array([[shape.hull_mm.min(axis=0), shape.hull_mm.max(axis=0)] for shape in shapes])
    smallest_mm = float(np.linalg.norm(boxes[:, 1] - boxes[:, 0], axis=1).min())
    whole_mm = float(np.linalg.norm(boxes[:, 1].max(axis=0) - boxes[:, 0].min(axis=0)))
    wanted_mm = max(min(smallest_mm / _VOXELS_ACROSS_SMALLEST, _COARSEST_MM), finest_mm)
    step_mm = 2.0 ** max(
        math.floor(math.log2(wanted_mm)), math.ceil(math.log2(whole_mm / _MOST_VOXELS_ACROSS_ALL + 1e-9))
    )
    stacks = [_stack(shape, step_mm) for shape in shapes if isinstance(shape, Contours)]
    _, slice_step_mm, first_mm, *normal = min(stacks, default=(False, step_mm, step_mm / 2, 0.0, 0.0, 1.0))
    across = np.array(normal) / np.linalg.norm(normal)
    along_row = np.eye(3)[int(abs(across[0]) > 0.75)]
    along_row -= across * (across @ along_row)
    along_row /= np.linalg.norm(along_row)
    affine = np.eye(4)
    affine[:3, :3] = np.column_stack(
        [across * slice_step_mm, np.cross(across, along_row) * step_mm, along_row * step_mm]
    )
    affine[:3, 3] = across * first_mm + affine[:3, 1:3].sum(axis=1) / 2
    # Indices have a limited range, which a small shape far from the origin would leave.
    return translated(affine, np.rint(np.linalg.solve(affine, [*boxes[:, 0].min(axis=0), 1])[:3]))


def _stack(contours: Contours, lone_step_mm: float) -> tuple[float, ...]:
    """The slices' usual thickness, a slice's middle and the normal, in a form that sorts the thinnest known first."""
    sliced = contours if contours.slices else as_thick_as(contours, lone_step_mm)
    faces_mm = sliced.layers[0]
    thicknesses_mm = np.diff(faces_mm).ravel()
    usual_mm = usual_length_mm(thicknesses_mm)
    # The mean evens out rounded positions, which would otherwise add up over many slices.
    is_usual = np.abs(thicknesses_mm - usual_mm) < 0.1 * usual_mm
    step_mm, middle_mm = float(thicknesses_mm[is_usual].mean()), float(faces_mm[is_usual][0].mean())
    return (contours.slices is None, round(step_mm, 6), middle_mm, *np.round(sliced.normal, 9).tolist())


def _filled(contours: Contours, affine: Floats) -> Runs:
    members = contours.members
    if members is None:
        return _painted(contours, np.ones(len(contours.polygons_mm), bool), affine)
    return voted([_painted(contours, members.numbers == each, affine) for each in range(members.total)], members.rule)


def _painted(contours: Contours, is_chosen: Bools, affine: Floats) -> Runs:
    """Slices in which contours cross are painted contour by contour, from the outermost inwards."""
    regions, slices = contours.regions, contours.layers[1]
    is_kept = is_chosen & (regions.depths != REPEATED)
    is_tangled = (regions.is_tangled[slices] | bool(contours.members)) & (not contours.is_xor)
    plain = np.flatnonzero(is_kept & ~is_tangled)
    solid = _inside(prisms(contours, plain), affine) if len(plain) else Runs.empty()
    for depth in np.unique(regions.depths[is_kept & is_tangled]):
        waiting = np.flatnonzero(is_kept & is_tangled & (regions.depths == depth))
        while len(waiting):
            one_per_slice = np.unique(slices[waiting], return_index=True)[1]
            voxels = _inside(prisms(contours, waiting[one_per_slice]), affine)
            solid, waiting = solid - voxels if depth % 2 else solid | voxels, np.delete(waiting, one_per_slice)
    return solid


def crossing_shells(mesh: Mesh, affine: Floats) -> list[int]:
    """The numbers of a closed mesh's shells that share voxels with another, without one lying in the other."""
    shells = _shell_voxels(mesh, affine)
    return [number for number, (_, crosses) in zip(shells, nesting(list(shells.values())), strict=True) if crosses]


def _solid(mesh: Mesh, affine: Floats) -> Runs:
    """The even-odd rule, except that shells which cross are joined."""
    solid, shells = _inside(mesh, affine), list(_shell_voxels(mesh, affine).values())
    places = nesting(shells)
    if any(crosses for _, crosses in places):
        for (depth, _), shell in sorted(zip(places, shells, strict=True), key=lambda each: each[0]):
            solid = solid - shell if depth % 2 else solid | shell
    return solid


def _shell_voxels(mesh: Mesh, affine: Floats) -> dict[int, Runs]:
    """Empty unless there are several shells, and few enough to be parts of a model rather than specks."""
    numbers = np.unique(mesh.shells).tolist()
    return {number: _inside(mesh.shell(number), affine) for number in numbers if 1 < len(numbers) <= _MOST_SHELLS}


def _inside(mesh: Mesh, affine: Floats) -> Runs:
    vertices = _indices(mesh.vertices_mm, affine)
    planes = np.ceil(vertices[0]).astype(np.int32).take(mesh.triangles)
    corners = list(mesh.triangles.compress((planes[:, 0] != planes[:, 1]) | (planes[:, 0] != planes[:, 2]), axis=0).T)
    for one, other in ((0, 1), (1, 2), (0, 1)):  # Sorts the corners by height.
        change = (corners[other] - corners[one]) * (vertices[0].take(corners[one]) > vertices[0].take(corners[other]))
        corners[one], corners[other] = corners[one] + change, corners[other] - change
    crossings = [np.empty(0, np.int64)]
    for cut, plane in _integers_between(vertices[0].take(corners[0]), vertices[0].take(corners[2])):
        low, middle, high = (each.take(cut) for each in corners)
        is_below = plane < vertices[0][middle]
        one_end = _at(vertices, low, high, plane)
        other_end = _at(vertices, np.where(is_below, low, middle), np.where(is_below, middle, high), plane)
        crossings += _row_crossings(plane, one_end, other_end)
    keys = np.sort(np.concatenate(crossings))
    return Runs.merged(keys[::2], keys[1::2])


def _indices(vertices_mm: Floats, affine: Floats) -> Floats:
    """(3, n). What is within single-precision rounding of a voxel's centre or face lies on it, and the rest is exact.

    The ties that remain break the way that they do in resampling.
    """
    to_index = np.linalg.inv(affine)
    # Unlike a matrix product, this rounds all copies of a vertex alike, which keeps the mesh watertight.
    x, y, z = vertices_mm.T
    exact = to_index[:3, :1] * x + to_index[:3, 1:2] * y + to_index[:3, 2:3] * z + to_index[:3, 3:]
    rounding_mm = _ROUNDING * max(np.abs(vertices_mm).max(), np.abs(affine[:3]).max())
    halves = np.rint(2 * exact) / 2
    is_on_lattice = np.abs(exact - halves) * spacing_mm(affine)[:, None] <= rounding_mm
    nudge = nearest_voxel_map(affine, affine)[:3, 3:]
    return np.asarray(np.where(is_on_lattice, halves, exact) - nudge * (_TIE_VOXELS / np.abs(nudge).max()))


def _row_crossings(plane: Ints, one_end: Floats, other_end: Floats) -> Iterator[Ints]:
    """The key of the first voxel beyond each point where a line segment in a plane crosses a row."""
    ends = np.concatenate([one_end, other_end], axis=1)
    is_falling = one_end[0] > other_end[0]
    low, high = (np.arange(len(plane)) + len(plane) * is_second for is_second in (is_falling, ~is_falling))
    for cut, row in _integers_between(ends[0][low], ends[0][high]):
        yield to_keys([plane[cut], row, np.ceil(_at(ends, low[cut], high[cut], row)[0]).astype(np.int64)])


def _at(points: Floats, low: Ints, high: Ints, level: Ints) -> Floats:
    """The other coordinates where each line from point `low` to point `high` has `level` as its first one."""
    start, end = points.take(low, axis=1), points.take(high, axis=1)
    return np.asarray(start[1:] + (end[1:] - start[1:]) * ((level - start[0]) / (end[0] - start[0])))


def _integers_between(low: Floats, high: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Each integer in each [low, high) with the number of its interval, in pieces of bounded size."""
    first = np.ceil(low).astype(np.int64)
    counts = np.ceil(high).astype(np.int64) - first
    total = counts.cumsum()
    splits = total.searchsorted(np.arange(_CUTS_AT_A_TIME, counts.sum(), _CUTS_AT_A_TIME))
    for start, end in itertools.pairwise([0, *splits, len(first)]):
        yield np.arange(start, end).repeat(counts[start:end]), ranges(first[start:end], counts[start:end])


def nesting(shells: list[Runs]) -> list[tuple[int, bool]]:
    """For each shell, how many others hold it, and whether it crosses one."""
    twice = in_at_least(shells, 2) if shells else Runs.empty()
    sharing = [number for number, shell in enumerate(shells) if twice and shell & twice]
    depths, crosses = [0] * len(shells), [False] * len(shells)
    for pair in itertools.combinations(sharing, 2):
        smaller, larger = sorted(pair, key=lambda number: shells[number].count)
        shared = shells[smaller].shared_count(shells[larger])
        if shared == shells[smaller].count < shells[larger].count:
            depths[smaller] += 1
        elif shared:
            crosses[smaller] = crosses[larger] = True
    return list(zip(depths, crosses, strict=True))
