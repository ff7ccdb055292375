"""The views of one pair as plot, markups and segmentation nodes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from segment_comparison.geometry.outline import Outline
from segment_comparison.geometry.segmentation import Segment, Segmentation
from segment_comparison.geometry.shapes import Mask, Mesh, Shape, is_open_mesh
from segment_comparison.geometry.surfaces.faces import face_mesh
from segment_comparison.measures.comparison import Comparison
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.outputs import modifying, output_node
from segment_comparison.mrml.writing.plots import Chart, LineStyle, Series, write_chart
from segment_comparison.mrml.writing.segmentations import show_in_slices, write_segmentation
from segment_comparison.views import colours
from segment_comparison.views.difference import difference
from segment_comparison.views.histogram import CURVE_TITLES, histogram
from segment_comparison.views.hot_spots import HotSpot, hausdorff_pair
from segment_comparison.views.sides import length_unit

POINTS, LINE = "vtkMRMLMarkupsFiducialNode", "vtkMRMLMarkupsLineNode"

_INK = (0.15, 0.15, 0.15)
_MARKUPS_COLOUR = (1.0, 0.95, 0.2)
_MARKER_STYLES: tuple[LineStyle, ...] = ("dotted", "dashed", "dash-dot")


def write_histogram(scene: Scene, comparison: Comparison, node: Node | None) -> Node:
    return write_chart(scene, _histogram_chart(comparison), node, "Distance histogram")


def write_hot_spots(scene: Scene, comparison: Comparison, spots: Sequence[HotSpot], node: Node | None) -> Node:
    """One control point for each hot spot, in their order."""
    unit, is_2d = length_unit(comparison), comparison.frame.flat_axis is not None
    node = _markups_node(scene, node, POINTS, "Hot spots")
    with modifying(node):
        node.RemoveAllControlPoints()
        for rank, spot in enumerate(spots, 1):
            index = node.AddControlPoint(spot.position_mm.tolist(), str(rank))
            size = f"{spot.area_mm2:.0f} {unit}{'' if is_2d else '²'}"
            node.SetNthControlPointDescription(
                index, f"{spot.kind.capitalize()} by up to {spot.distance_mm:.1f} {unit}, {size} of the {spot.side}"
            )
    return node


def write_hausdorff_line(scene: Scene, comparison: Comparison, node: Node | None) -> Node:
    pair = hausdorff_pair(comparison) if comparison.directed else None
    node = _markups_node(scene, node, LINE, "Hausdorff distance")
    with modifying(node):
        node.RemoveAllControlPoints()
        for point_mm in (pair.from_mm, pair.to_mm) if pair else ():
            node.AddControlPoint(point_mm.tolist())
    node.GetDisplayNode().SetPropertiesLabelVisibility(False)  # It would cover the first hot spot's label.
    return node


def write_difference(scene: Scene, comparison: Comparison, node: Node | None) -> Node:
    parts = difference(comparison)
    segments = (
        Segment(parts.agreed, "Agreed", id="agreed", color=colours.AGREED),
        Segment(parts.missed, "Missed", id="missed", color=colours.MISSED),
        Segment(parts.extra, "Extra", id="extra", color=colours.EXTRA),
    )
    node = write_segmentation(scene, Segmentation(comparison.name, segments), node, "Difference")
    show_in_slices(node, filled=True)
    return node


def write_outlines(scene: Scene, comparison: Comparison, node: Node | None) -> Node:
    """Copies of both segments as they were compared, so that the inputs' own display stays as it is."""
    outlines = {"reference": comparison.reference, "test": comparison.test}
    shapes = [outline.shape for outline in outlines.values() if outline.shape]
    as_meshes = all(isinstance(shape, Mesh) for shape in shapes) or any(map(is_open_mesh, shapes))
    segments = tuple(
        Segment(
            _mesh(outline) if as_meshes else _voxels(outline),
            f"{comparison.name} ({side})",
            id=side,
            color=colours.SIDE_COLOURS[side],
        )
        for side, outline in outlines.items()
    )
    node = write_segmentation(scene, Segmentation(comparison.name, segments), node, "Outlines")
    show_in_slices(node, filled=False)
    return node


def _mesh(outline: Outline) -> Shape:
    return outline.shape if isinstance(outline.shape, Mesh) or not outline.shape else face_mesh(outline)


def _voxels(outline: Outline) -> Mask:
    return Mask(outline.voxels, outline.frame.affine)


def _histogram_chart(comparison: Comparison) -> Chart:
    x_title = f"Distance ({length_unit(comparison)})"
    if not comparison.directed:
        return Chart(f"{comparison.name}: no distances", x_title, "", [])
    curves = histogram(comparison)
    series = [
        Series(title, curves.distances_mm, 100 * curves.shares[key], colours.SIDE_COLOURS.get(key, _INK))
        for key, title in CURVE_TITLES.items()
    ]
    series += [
        Series(f"{title} {value:.2f} {curves.unit}", [value, value], [0, 100], _INK, style, width=1.0)
        for (title, value), style in zip(curves.markers.items(), _MARKER_STYLES, strict=True)
    ]
    return Chart(comparison.name, x_title, curves.share_title, series)


@contextmanager
def _placement_kept(scene: Scene) -> Iterator[None]:
    """Slicer makes every new markups node the one into which the user's next click goes."""
    selection, mouse = map(scene.GetFirstNodeByClass, ("vtkMRMLSelectionNode", "vtkMRMLInteractionNode"))
    if selection is None or mouse is None:
        yield
        return
    class_name, node_id = selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID()
    is_valid, mode = selection.GetActivePlaceNodePlacementValid(), mouse.GetCurrentInteractionMode()
    yield
    selection.SetReferenceActivePlaceNodeClassName(class_name)
    selection.SetActivePlaceNodeID(node_id)
    selection.SetActivePlaceNodePlacementValid(is_valid)
    mouse.SetCurrentInteractionMode(mode)


def _markups_node(scene: Scene, node: Node | None, class_name: str, name: str) -> Node:
    with _placement_kept(scene):
        node = output_node(scene, node, class_name, name)
        node.CreateDefaultDisplayNodes()
    node.SetLocked(True)
    display = node.GetDisplayNode()
    with modifying(display):
        display.SetVisibility(True)
        display.SetSelectedColor(_MARKUPS_COLOUR)
        display.SetGlyphScale(1.5)
        display.SetTextScale(3.5)
        display.SetOccludedVisibility(True)
    return node
