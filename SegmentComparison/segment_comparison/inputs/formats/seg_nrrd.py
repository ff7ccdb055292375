"""Slicer's `.seg.nrrd`: a NRRD whose header describes segments, which may lie in several layers."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import MAX_AXIS_VOXELS, translated
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.shapes import Mask
from segment_comparison.geometry.types import Floats
from segment_comparison.geometry.voxels.runs import Runs, to_indices, to_keys, union
from segment_comparison.inputs.formats.nrrd import Nrrd, open_nrrd
from segment_comparison.inputs.formats.slicer_metadata import described_segment, reference_grid, source_representation
from segment_comparison.inputs.formats.streams import damaged
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.values import check_segment_count, encode_labels


def read_nrrd(path: Path, options: ReadOptions) -> Segmentation:
    """Goes by the header, not the extension: either kind of NRRD is often saved under the other's name."""
    nrrd = open_nrrd(path)
    numbers = sorted({int(key[1]) for name in nrrd.keys if (key := re.fullmatch(r"Segment(\d{1,9})_(ID|Name)", name))})
    if numbers:
        return _read_segments(nrrd, numbers)
    plain = nrrd.image().segmentation(options)
    if source_representation(nrrd.keys) and not plain.segments:  # Slicer saves "no segments" as one voxel
        return Segmentation(path.name, (), reference_grid(nrrd.keys, path))
    return plain


def _read_segments(nrrd: Nrrd, numbers: list[int]) -> Segmentation:
    path, keys = nrrd.path, nrrd.keys
    check_segment_count(max(len(numbers), nrrd.layers), str(path))
    if source_representation(keys) == "Fractional labelmap":
        raise InputError(f"{path} holds fractional labelmaps: in Slicer, make the binary labelmap its source.")
    grid, affine, layers = reference_grid(keys, path), _affine(nrrd), _layers(nrrd)
    undescribed = {(layer, label) for layer, labels in enumerate(layers) for label in labels}
    extent = np.zeros(3, np.int64), np.array(nrrd.grid.shape) - 1
    segments = []
    for number in numbers:
        prefix = f"Segment{number}_"
        (layer,) = _integers(nrrd, prefix + "Layer", 1) or [number if nrrd.layers > 1 else 0]
        # Before Slicer 4.11, each segment had a layer to itself and no label value.
        label = _integers(nrrd, prefix + "LabelValue", 1)
        is_blank = nrrd.grid.shape == (1, 1, 1) and not any(layers)
        if not is_blank and (not 0 <= layer < nrrd.layers or (not label and len(numbers) > nrrd.layers)):
            raise damaged(path, f"it lacks the layer of segment {number}")
        stored = {} if is_blank else layers[layer]
        runs = stored.get(label[0], Runs.empty()) if label else union(list(stored.values()))
        undescribed -= {(layer, value) for value in label or stored}
        segments.append(described_segment(Mask(runs, affine, extent), keys, prefix, *label))
    values = ", ".join(map(str, sorted({label for _, label in undescribed})[:10]))
    notes = (f"{path.name} has voxel values that belong to no segment and were left out: {values}.",) if values else ()
    return Segmentation(path.name, tuple(segments), grid, notes=notes)


def _affine(nrrd: Nrrd) -> Floats:
    """Early Slicer 4 gave the origin of the uncropped image, and the crop as an extent."""
    extent = _integers(nrrd, "Segmentation_Extent", 6)
    return translated(nrrd.grid.affine, extent[4::-2]) if extent else nrrd.grid.affine


def _integers(nrrd: Nrrd, key: str, count: int) -> list[int]:
    words = nrrd.keys.get(key, "").split()
    if words and (len(words) != count or not all(re.fullmatch(r"-?\d{1,15}", word) for word in words)):
        raise damaged(nrrd.path, f"its {key} cannot be read")
    return [int(word) for word in words]


def _layers(nrrd: Nrrd) -> list[dict[int, Runs]]:
    """The runs of each label in each layer, from one pass that takes the layers for further rows or planes."""
    count, (planes, rows, columns) = nrrd.layers, nrrd.grid.shape
    if count == 1:
        return [encode_labels(nrrd.blocks, nrrd.grid.shape, str(nrrd.path))[0]]
    shape = (planes, rows * count, columns) if nrrd.interleaved else (planes * count, rows, columns)
    if max(shape) > MAX_AXIS_VOXELS:
        raise InputError(f"{nrrd.path} has too many layers ({count:,}) for its size: split it.")

    def blocks() -> Iterator[NDArray[Any]]:
        for block in nrrd.blocks():
            yield block.reshape(-1, columns, count).transpose(0, 2, 1).ravel() if nrrd.interleaved else block

    layers: list[dict[int, Runs]] = [{} for _ in range(count)]
    for label, runs in encode_labels(blocks, shape, str(nrrd.path))[0].items():
        indices = to_indices(runs.starts)
        if nrrd.interleaved:
            indices[1], layer_of_run = np.divmod(indices[1], count)
        else:
            layer_of_run, indices[0] = np.divmod(indices[0], planes)
        starts, lengths = to_keys(indices), runs.ends - runs.starts
        for layer in np.bincount(layer_of_run).nonzero()[0]:
            own = layer_of_run == layer
            layers[layer][label] = Runs(starts[own], starts[own] + lengths[own])
    return layers
