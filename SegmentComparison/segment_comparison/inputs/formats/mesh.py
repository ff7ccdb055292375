"""Meshes: STL, OBJ, PLY and VTK's formats. As in Slicer, they are in LPS unless they or the user say otherwise."""

import re
from pathlib import Path

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.inputs.formats.cells import Cells, MeshFile, outer_surface, polydata_of
from segment_comparison.inputs.formats.ply import read_ply
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.formats.vtk_legacy import read_vtk_legacy
from segment_comparison.inputs.formats.vtk_xml import read_vtk_xml
from segment_comparison.inputs.polydata import mesh_from_polydata

_HEAD_BYTES = 1 << 12
_MAX_FILE_BYTES = 1 << 30
_STL_HEADER_BYTES = 84
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", 9), ("attributes", "<u2")])


def read_mesh(path: Path, mesh_space: str | None) -> Segmentation:
    """One segment, which pairs as a binary mask does. `mesh_space` is LPS or RAS, for a file that does not say."""
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} is past the limit of 1 GB for a mesh: simplify it.")
    readers = {".stl": _read_stl, ".obj": _read_obj, ".ply": read_ply, ".vtk": read_vtk_legacy}
    try:
        with np.errstate(all="ignore"):  # numbers that are none are refused with the cells
            data, texts = readers.get(path.suffix.lower(), read_vtk_xml)(path)
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{path} is too large for the memory: simplify it, or save it as binary PLY.") from None
    except (ValueError, LookupError, OverflowError, TypeError):
        raise damaged(path, "its points and faces do not fit together") from None
    mesh = mesh_from_polydata(outer_surface(data))
    if not mesh and data.GetNumberOfPoints():
        raise InputError(f"{path} has no faces (it holds only points or lines, or is truncated): give a surface mesh.")
    with path.open("rb") as file:
        stated = re.search(r"SPACE=(RAS|LPS)", f"SPACE={texts.get('SPACE')} {file.read(_HEAD_BYTES)!r}")
    given = mesh_space and mesh_space.upper()
    space, notes = stated[1] if stated else given or "LPS", []
    if not stated and not given:
        notes.append(f"{path.name} does not name its space and was read as LPS: give --mesh-space RAS if it is in RAS.")
    elif given and given != space:
        notes.append(f"{path.name} says that it is in {space}, so --mesh-space does not apply to it.")
    # Not label 1, which would pair it with some organ, and not the file's name, which differs from case to case.
    segment = Segment(mesh if space == "RAS" else mesh.transformed(LPS_TO_RAS), "mesh")
    return Segmentation(path.name, (segment,), notes=tuple(notes))


def _read_stl(path: Path) -> MeshFile:
    content = path.read_bytes()
    if content[:_HEAD_BYTES].lstrip().lower().startswith(b"solid") and b"\0" not in content[:_HEAD_BYTES]:
        text = content.lower()
        found = re.findall(rb"^\s*vertex[ \t]+(\S+)[ \t]+(\S+)[ \t]+(\S+)", text, re.MULTILINE)
        if b"endsolid" not in text[-_HEAD_BYTES:] or len(found) != 3 * text.count(b"endfacet"):
            raise ValueError
        corners = np.array(found, float).astype(np.float32).reshape(-1, 3)
    else:
        body = memoryview(content)[_STL_HEADER_BYTES:]
        count = int(np.frombuffer(content, "<u4", 1, _STL_HEADER_BYTES - 4)[0])
        # Some programs leave the count wrong, so the file's length decides where it fits whole triangles.
        count = max(count, len(body) // _STL_TRIANGLE.itemsize)
        corners = np.frombuffer(body, _STL_TRIANGLE, count)["corners"].reshape(-1, 3)
    keys = np.ascontiguousarray(corners + np.float32(0)).view("V12").ravel()
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    triangles = numbers.reshape(-1, 3)
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    return MeshFile(polydata_of(corners[firsts], Polys=Cells(np.full(len(triangles), 3), triangles.ravel())), {})


def _read_obj(path: Path) -> MeshFile:
    content = re.sub(rb"\\\r?\n", b" ", path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    points, sizes, numbers = [], [], []
    for line in re.sub(rb"#.*|/\S*", b"", content).splitlines():
        match line.split():
            case [b"v", x, y, z, *_]:
                points.append((float(x), float(y), float(z)))
            case [b"f", *corners] if len(corners) >= 3:
                sizes.append(len(corners))
                numbers += [number + len(points) if number < 0 else number - 1 for number in map(int, corners)]
            case [b"v" | b"f", *_]:
                raise ValueError
    if not points:
        raise ValueError
    data = polydata_of(np.array(points), Polys=Cells(np.array(sizes, np.int64), np.array(numbers, np.int64)))
    # OBJ has neither a count nor an end mark.
    seems_cut = not content.endswith((b"\n", b"\r")) or len(set(numbers)) < len(points)
    if sizes and seems_cut and not mesh_from_polydata(data).is_closed:
        raise InputError(
            f"{path} seems truncated (its surface is open, and it has unused points or an unfinished last line): "
            "export it again, as PLY or STL if the surface is meant to be open."
        )
    return MeshFile(data, {})
