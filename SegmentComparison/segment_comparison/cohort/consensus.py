"""One outline from those of several raters, by majority vote or STAPLE, computed on runs of voxels."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from segment_comparison.geometry.contours.regions import Rule
from segment_comparison.geometry.types import Bools, Floats, Ints
from segment_comparison.geometry.voxels.runs import Runs, in_at_least, votes_of

METHODS = ("majority", "staple")
_MAX_ITERATIONS = 10_000
_CONVERGED = 1e-7
_ROUNDING = 1e-9
"""One voter against another gives exactly one half, and rounding must not decide."""


def consensus(outlines: Sequence[Runs], method: str, image_voxels: int) -> Runs:
    return majority(outlines) if method == "majority" else staple(outlines, image_voxels)


def consensus_rule(outlines: Sequence[Runs], method: str, image_voxels: int) -> Rule:
    """Which votes put a place inside, for outlines such as contours. STAPLE learns it from their voxels."""
    return _more_than_half if method == "majority" else _staple_rule(*votes_of(outlines), image_voxels)


def majority(outlines: Sequence[Runs]) -> Runs:
    """The voxels that more than half of the raters chose."""
    return in_at_least(outlines, len(outlines) // 2 + 1)


def staple(outlines: Sequence[Runs], image_voxels: int) -> Runs:
    """The voxels with a STAPLE probability above one half, as SimpleITK's STAPLE gives it for the whole image.

    Voxels with the same votes have the same probability, so the estimate runs over the patterns of votes. That
    counts the whole background, on which the result depends, without holding an image per rater.
    """
    starts, ends, votes = votes_of(outlines)
    chosen = _staple_rule(starts, ends, votes, image_voxels)(votes)
    return Runs.merged(starts[chosen], ends[chosen])


def _more_than_half(votes: Bools) -> Bools:
    return np.asarray(2 * votes.sum(axis=1) > votes.shape[1])


def _staple_rule(starts: Ints, ends: Ints, votes: Bools, image_voxels: int) -> Rule:
    """Expectation-maximisation of each rater's sensitivity and specificity, starting from the mean vote."""
    if not len(votes):
        return _more_than_half
    packed = np.ascontiguousarray(np.packbits(votes, axis=1))
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    patterns = np.vstack([votes[first], np.zeros(votes.shape[1], bool)])
    voxels = np.append(np.bincount(pattern, ends - starts), max(0, image_voxels - (ends - starts).sum()))
    probability = patterns.mean(axis=1)
    prior = float(probability @ voxels / voxels.sum())
    quality = np.full((2, votes.shape[1]), np.inf)
    for _ in range(_MAX_ITERATIONS):
        inside, outside = probability * voxels, (1 - probability) * voxels
        if not inside.any() or not outside.any():
            break
        previous = quality
        quality = np.clip([inside @ patterns / inside.sum(), outside @ ~patterns / outside.sum()], 0, 1)
        probability = _probabilities(patterns, prior, quality)
        if np.abs(quality - previous).max() < _CONVERGED:
            break
    return partial(_is_probable, prior=prior, quality=quality) if np.isfinite(quality).all() else _more_than_half


def _is_probable(votes: Bools, prior: float, quality: Floats) -> Bools:
    return _probabilities(votes, prior, quality) > 0.5 + _ROUNDING


def _probabilities(votes: Bools, prior: float, quality: Floats) -> Floats:
    """Where the estimate rules out both inside and outside, the mean vote stands."""
    sensitivity, specificity = quality
    if_inside = prior * np.where(votes, sensitivity, 1 - sensitivity).prod(axis=1)
    either = if_inside + (1 - prior) * np.where(votes, 1 - specificity, specificity).prod(axis=1)
    return np.asarray(np.divide(if_inside, either, out=votes.mean(axis=1), where=either > 0))
