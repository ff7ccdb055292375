"""Plain words for what shaped a row's numbers, and for results that are probably not what the user meant."""

from collections.abc import Iterator, Sequence

import numpy as np

from segment_comparison.geometry.alignment import spacing_text
from segment_comparison.geometry.distances.mesh import MeshDirected
from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.shapes import Contours, Mask
from segment_comparison.measures.comparison import Comparison
from segment_comparison.measures.diagnosis import diagnose

_BORDER = {
    "closed": 'The image border cuts the segment, and the cut faces count as surface: border="open" leaves them out.',
    "open": "The image border cuts the segment, and the cut faces are left out of the distances.",
}
_THICKNESS = {
    "wide gap": "The contours in {source} have a wider gap, in which nothing shows that the image has a slice, so "
    "the contours on either side meet half way: give --image the DICOM series to be certain.",
    "skipped slices": "The contours in {source} skip most slices of the image, and those slices count as empty: "
    "interpolate the contours if the structure is meant to be solid.",
    "off the image": "The contours in {source} do not lie on the slices of their image, so their own spacing was used.",
    "borrowed": "The contours in {source} do not show how thick a slice is, so they are {thickness_mm:.3g} mm thick, "
    "like the slices of their image or else of the other input.",
}


def explain(comparisons: Sequence[Comparison]) -> None:
    """Add notes to the comparisons of two inputs under one convention."""
    for comparison in comparisons:
        comparison.notes += comparison.pair.notes
    diagnose(comparisons)
    for comparison in comparisons:
        if comparison.status != "unpaired" and not comparison.has_open_mesh:
            comparison.notes += _on_the_numbers(comparison)
        comparison.notes += (*comparison.reference.owner.notes, *comparison.test.owner.notes)


def _on_the_numbers(comparison: Comparison) -> Iterator[str]:
    reference, test, frame = comparison.reference, comparison.test, comparison.frame
    for outline in (reference, test):
        if isinstance(shape := outline.shape, Contours) and shape.slices and shape.slices.doubt:
            thickness_mm = np.diff(shape.slices.faces_mm).min()
            yield _THICKNESS[shape.slices.doubt].format(source=outline.owner.source, thickness_mm=thickness_mm)
        if outline.is_converted and not comparison.has_exact_overlap:
            yield _conversion(outline)
        if not outline.voxels and outline.shape and comparison.convention.surface != "triangles":
            yield _why_empty(outline)
    if comparison.status == "both_empty":
        return
    if comparison.directed and (reference.border_points or test.border_points):
        yield _BORDER[comparison.settings.border]
    elif comparison.settings.border == "open" and frame.full_box is None:
        yield "Neither input has an image, so no border cuts the segments: give --image (image=) for an open border."
    unit = "mm" if frame.calibrated else "px"
    for side, directed in comparison.directed.items():
        if isinstance(directed, MeshDirected) and directed.at_most_mm > 1.01 * directed.distances_mm.max() + 0.01:
            yield (
                f"The surfaces run so nearly parallel that the search for the {side}'s farthest point was cut short: "
                f"its distance is between {directed.distances_mm.max():.3g} and {directed.at_most_mm:.3g} {unit}."
            )
    if frame.flat_axis is not None:
        yield "The images are 2D: volumes are areas, and distances run between the contours."
    if not frame.calibrated:
        yield "The pixel size is unknown, so lengths are in pixels: give --pixel-size for millimetres."
    region_voxels = comparison.kappa_region[0]
    if region_voxels is None:
        yield "Kappa needs a region, and neither input has a full grid: give region=."
    elif region_voxels == reference.voxels.count == test.voxels.count:
        yield "Kappa is undefined, because both segments fill its whole region: give a larger region=."


def _conversion(outline: Outline) -> str:
    unit = "mm" if outline.frame.calibrated else "px"
    grid = f"a grid of {spacing_text(outline.frame.affine)} {unit}"
    if isinstance(outline.shape, Mask):
        return f"{outline.owner.source} was resampled by nearest neighbour onto {grid}."
    return f"{outline.owner.source} was rasterised on {grid}."


def _why_empty(outline: Outline) -> str:
    cause = "is too small or thin to hold a voxel's centre" if outline.voxels_are_whole else "lies outside within="
    return f"The segment in {outline.owner.source} {cause}, so it counts as empty."
