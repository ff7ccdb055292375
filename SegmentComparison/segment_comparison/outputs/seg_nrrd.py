"""A segmentation as Slicer's .seg.nrrd, which keeps names, and lets segments overlap in layers."""

import gzip
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from segment_comparison.geometry.grid import LPS_TO_RAS, Grid, Ints, translated
from segment_comparison.geometry.segmentation import Mask, Segment, Segmentation
from segment_comparison.geometry.voxels.lattice import onto_lattice
from segment_comparison.geometry.voxels.runs import Runs, union
from segment_comparison.inputs.formats.metadata import slicer_entry
from segment_comparison.storage import replacing

SEG_NRRD = ".seg.nrrd"
_Layer = dict[int, Runs]
_VOXELS_AT_ONCE = 1 << 22


def write_seg_nrrd(segmentation: Segmentation, path: str | Path, *, is_durable: bool = False) -> None:
    """Of masks on one lattice, which is that of the grid if there is one. Label values are kept.

    The grid is the file's reference geometry. Where a segment reaches beyond it, so does the stored image.
    """
    grid = segmentation.grid or _around(segmentation)
    voxels = []
    for segment in segmentation.segments:
        assert isinstance(segment.shape, Mask)
        voxels.append(onto_lattice(segment.shape, grid.affine)[0])
    corners = np.array([(0, 0, 0), np.array(grid.shape) - 1, *(end for runs in voxels if runs for end in runs.bounds)])
    low = corners.min(axis=0)
    planes, rows, columns = (corners.max(axis=0) - low + 1).tolist()
    stored = Grid((planes, rows, columns), translated(grid.affine, low) if low.any() else grid.affine)
    layers: list[_Layer] = [{}]
    fields = []
    for number, (segment, runs) in enumerate(zip(segmentation.segments, voxels, strict=True)):
        label = segment.label if segment.label and segment.label > 0 else number + 1
        free = (n for n, layer in enumerate(layers) if label not in layer and not any(runs & r for r in layer.values()))
        if (layer := next(free, len(layers))) == len(layers):
            layers.append({})
        layers[layer][label] = runs
        fields += _segment_fields(number, segment, label, layer, stored)
    dtype = np.min_scalar_type(max(label for layer in layers for label in (1, *layer))).newbyteorder("<")
    with replacing(path, is_durable=is_durable) as temporary, temporary.open("wb") as file:
        file.write("\n".join([*_header(stored, grid, low, len(layers), dtype.name), *fields, "", ""]).encode())
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as stream:
            for slab in _slabs(layers, stored, low, dtype.str):
                stream.write(slab)


def _around(segmentation: Segmentation) -> Grid:
    masks = [segment.shape for segment in segmentation.segments if isinstance(segment.shape, Mask) and segment.shape]
    if not masks:
        return Grid((1, 1, 1), np.eye(4))
    low, high = union([mask.runs for mask in masks]).bounds
    planes, rows, columns = (high - low + 3).tolist()
    return Grid((planes, rows, columns), translated(masks[0].affine, low - 1))


def _header(grid: Grid, reference: Grid, offset: Ints, layers: int, type_name: str) -> list[str]:
    k, j, i, origin = (f"({','.join(map(repr, axis))})" for axis in (LPS_TO_RAS @ grid.affine)[:3].T.tolist())
    geometry = [*reference.affine[:, [2, 1, 0, 3]].ravel().tolist(), *_extent(reference)]
    is_layered = layers > 1
    return [
        "NRRD0004",
        f"type: {type_name}",
        f"dimension: {3 + is_layered}",
        "space: left-posterior-superior",
        f"sizes: {f'{layers} ' * is_layered}{' '.join(map(str, grid.shape[::-1]))}",
        f"space directions: {'none ' * is_layered}{i} {j} {k}",
        f"kinds: {'list ' * is_layered}domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
        "Segmentation_MasterRepresentation:=Binary labelmap",
        "Segmentation_ContainedRepresentationNames:=Binary labelmap|",
        f"Segmentation_ConversionParameters:=Reference image geometry|{';'.join(map(repr, geometry))};|&",
        f"Segmentation_ReferenceImageExtentOffset:={' '.join(map(str, offset[::-1]))}",
    ]


def _segment_fields(number: int, segment: Segment, label: int, layer: int, grid: Grid) -> list[str]:
    values = {
        "ID": f"Segment_{label}" if segment.name is None else f"Structure{number}",
        "Name": " ".join((segment.name or f"Segment_{label}").splitlines()).replace("\\", "\\\\"),
        "LabelValue": label,
        "Layer": layer,
        "Color": " ".join(map(str, segment.color or (0.5, 0.68, 0.5))),
        "Extent": " ".join(map(str, _extent(grid))),
    }
    if segment.code:
        values["Tags"] = f"TerminologyEntry:{slicer_entry(segment.code)}|"
    return [f"Segment{number}_{key}:={value}" for key, value in values.items()]


def _extent(grid: Grid) -> list[int]:
    return [bound for count in grid.shape[::-1] for bound in (0, count - 1)]


def _slabs(layers: Sequence[_Layer], grid: Grid, offset: Ints, dtype: str) -> Iterator[bytes]:
    planes, rows, columns = grid.shape
    step = max(1, _VOXELS_AT_ONCE // (rows * columns))
    for first in range(0, planes, step):
        low, high = offset + np.array([first, 0, 0]), offset + np.array([min(first + step, planes), rows, columns]) - 1
        slab = np.zeros((*(high - low + 1), len(layers)), dtype)
        for number, layer in enumerate(layers):
            for label, runs in layer.items():
                if runs and runs.bounds[0][0] <= high[0] and runs.bounds[1][0] >= low[0]:
                    slab[..., number][runs.to_array(low, high)] = label
        yield slab.tobytes()
