"""Other tools, each giving Dice, Hausdorff distance, HD95 and mean distance for every label of two arrays."""

import re
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import edt
import medpy.metric.binary as medpy
import mikan
import numpy as np
import SimpleITK as sitk
import surface_distance
from scipy import ndimage
from scipy.spatial import cKDTree

COLUMNS = ("dice", "hausdorff_mm", "hausdorff95_mm", "mean_distance_mm")
warnings.filterwarnings("ignore", category=DeprecationWarning, module="surface_distance")


@dataclass(frozen=True)
class Peer:
    name: str
    run: Callable
    """(reference, test, spacing, labels) to each label's values, in the order of `COLUMNS`."""
    options: dict = field(default_factory=dict)
    """Ours, for the same definitions."""
    same_columns: tuple = COLUMNS
    relative_error: float = 1e-6
    prepare: Callable = lambda *arguments: arguments
    """Work that is not timed."""


def run_mikan(reference, test, spacing, labels):
    arrays = (np.ascontiguousarray(array, np.uint8) for array in (reference, test))
    evaluator = mikan.ArrayEvaluator(*arrays, spacing[::-1])
    found = evaluator.labels(labels).metrics(["dice", "hd", "hd95", "assd"])
    return {labels[0]: found} if len(labels) == 1 else {int(label): list(row.values()) for label, row in found.items()}


def per_label(measure):
    return lambda reference, test, spacing, labels: {
        label: measure(reference == label, test == label, spacing) for label in labels
    }


def _surface_distance(a, b, spacing):
    distances = surface_distance.compute_surface_distances(a, b, spacing)
    return (
        surface_distance.compute_dice_coefficient(a, b),
        surface_distance.compute_robust_hausdorff(distances, 100),
        surface_distance.compute_robust_hausdorff(distances, 95),
        np.mean(surface_distance.compute_average_surface_distance(distances)),
    )


def _medpy(a, b, spacing):
    return medpy.dc(a, b), medpy.hd(a, b, spacing), medpy.hd95(a, b, spacing), medpy.assd(a, b, spacing)


def plastimatch(reference_path, test_path):
    command = ["plastimatch", "dice", "--all", reference_path, test_path]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    starts = (
        "DICE:",
        "Hausdorff distance (b",
        "Percent (0.95) Hausdorff distance (b",
        "Avg average Hausdorff distance (b",
    )
    return [float(re.search(rf"^{re.escape(start)}.*?([\d.]+)$", text, re.MULTILINE)[1]) for start in starts]


def _write_binary_files(reference, test, spacing, labels):
    """plastimatch reads one mask per file. They are uncompressed, and writing them is not timed."""
    folder = tempfile.mkdtemp(dir=SCRATCH.name)
    for label in labels:
        for side, array in enumerate((reference, test)):
            image = sitk.GetImageFromArray((array == label).view(np.uint8))
            image.SetSpacing(spacing[::-1])
            sitk.WriteImage(image, f"{folder}/{label}-{side}.mha")
    return Path(folder), labels


def _run_plastimatch(folder, labels):
    return {label: plastimatch(folder / f"{label}-0.mha", folder / f"{label}-1.mha") for label in labels}


def _cropped(directed):
    """What a careful user would write: crop each label, erode it, and find distances with `directed`."""

    def run(reference, test, spacing, labels):
        boxes = [ndimage.find_objects(array.astype(np.uint8, copy=False)) for array in (reference, test)]
        rows = {}
        for label in labels:
            sides = zip(*(side[label - 1] for side in boxes), strict=True)
            box = tuple(slice(min(one.start, other.start), max(one.stop, other.stop)) for one, other in sides)
            a, b = reference[box] == label, test[box] == label
            first, second = (mask & ~ndimage.binary_erosion(mask) for mask in (a, b))
            both = directed(first, second, spacing), directed(second, first, spacing)
            pooled, dice = np.concatenate(both), 2 * (a & b).sum() / (a.sum() + b.sum())
            rows[label] = dice, pooled.max(), max(np.percentile(each, 95) for each in both), pooled.mean(dtype=float)
        return rows

    return run


def _by_edt(surface, other, spacing):
    return edt.edt(np.ascontiguousarray(~other), anisotropy=spacing, parallel=0)[surface]


def _by_tree(surface, other, spacing):
    return cKDTree(np.argwhere(other) * spacing).query(np.argwhere(surface) * spacing, workers=-1)[0]


SCRATCH = tempfile.TemporaryDirectory()
MIKAN = Peer("mikan-rs", run_mikan, {"border": "open"}, ("dice", "hausdorff_mm", "mean_distance_mm"))
SURFACE_DISTANCE = Peer("surface-distance", per_label(_surface_distance), {"convention": "deepmind"}, COLUMNS[:3])
MEDPY = Peer("MedPy", per_label(_medpy), {"convention": "medpy"})
# Its distance map is approximate, and it treats the image border in its own way.
PLASTIMATCH = Peer("plastimatch", _run_plastimatch, {"convention": "slicerrt"}, COLUMNS[:2], 0.02, _write_binary_files)
PEERS = (MIKAN, SURFACE_DISTANCE, MEDPY, PLASTIMATCH)
RECIPES = (Peer("crop + edt", _cropped(_by_edt), relative_error=1e-5), Peer("crop + cKDTree", _cropped(_by_tree)))
