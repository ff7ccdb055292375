"""One outline from those of several raters, by majority vote or STAPLE, computed on runs of voxels."""

from collections.abc import Sequence

import numpy as np

from segment_comparison.geometry.types import Bools, Floats
from segment_comparison.geometry.voxels.runs import Runs, in_at_least, union

METHODS = ("majority", "staple")
_MAX_ITERATIONS = 10_000
_CONVERGED = 1e-7
_ROUNDING = 1e-9
"""One voter against another gives exactly one half, and rounding must not decide."""


def consensus(outlines: Sequence[Runs], method: str, image_voxels: int) -> Runs:
    return majority(outlines) if method == "majority" else staple(outlines, image_voxels)


def majority(outlines: Sequence[Runs]) -> Runs:
    """The voxels that more than half of the raters chose."""
    return in_at_least(outlines, len(outlines) // 2 + 1)


def staple(outlines: Sequence[Runs], image_voxels: int) -> Runs:
    """The voxels with a STAPLE probability above one half, as SimpleITK's STAPLE gives it for the whole image.

    Voxels with the same votes have the same probability, so the estimate runs over the patterns of votes. That
    counts the whole background, on which the result depends, without holding an image per rater.
    """
    anywhere = union(outlines)
    if not anywhere:
        return anywhere
    edges = np.unique(np.concatenate([edge for runs in outlines for edge in (runs.starts, runs.ends)]))
    inside = anywhere.contains(edges[:-1])
    starts, ends = edges[:-1][inside], edges[1:][inside]
    votes = np.column_stack([runs.contains(starts) for runs in outlines])
    packed = np.packbits(votes, axis=1)
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    patterns = np.vstack([votes[first], np.zeros(len(outlines), bool)])
    voxels = np.append(np.bincount(pattern, ends - starts), max(0, image_voxels - anywhere.count))
    chosen = (_staple_probabilities(patterns, voxels) > 0.5 + _ROUNDING)[pattern]
    return Runs.merged(starts[chosen], ends[chosen])


def _staple_probabilities(votes: Bools, voxels: Floats) -> Floats:
    """Expectation-maximisation of each rater's sensitivity and specificity, starting from the mean vote."""
    probability = votes.mean(axis=1)
    prior = probability @ voxels / voxels.sum()
    quality = np.full((2, votes.shape[1]), np.inf)
    for _ in range(_MAX_ITERATIONS):
        inside, outside = probability * voxels, (1 - probability) * voxels
        if not inside.any() or not outside.any():
            break
        previous, quality = quality, np.clip([inside @ votes / inside.sum(), outside @ ~votes / outside.sum()], 0, 1)
        sensitivity, specificity = quality
        if_inside = prior * np.where(votes, sensitivity, 1 - sensitivity).prod(axis=1)
        either = if_inside + (1 - prior) * np.where(votes, 1 - specificity, specificity).prod(axis=1)
        probability = np.divide(if_inside, either, out=probability, where=either > 0)
        if np.abs(quality - previous).max() < _CONVERGED:
            break
    return np.asarray(probability)
