"""Lines of text in the corner of the application's views. MRML has no node for that, so nothing of it is saved."""

from collections.abc import Iterator, Sequence

import slicer
from vtkmodules.util.vtkConstants import VTK_TEXT_LEFT, VTK_TEXT_RIGHT
from vtkmodules.vtkRenderingCore import vtkCoordinate, vtkTextActor

from segment_comparison.mrml.types import VtkObject
from segment_comparison.table import readable
from segment_comparison.views.colours import Colour

Line = tuple[str, Colour]

_FONT_PIXELS = 13
_LINE_PIXELS = 17
_INSET_PIXELS = 5
_LINES_AT_FULL_SIZE = 12
_SMALLEST_SIZE = 0.7
_LINES_IN_COLUMN = 20


class Captions:
    def __init__(self) -> None:
        self.lines: Sequence[Line] = ()
        self._actors: dict[VtkObject, list[VtkObject]] = {}

    def show(self, lines: Sequence[Line]) -> None:
        """In every slice view there is, in place of the earlier lines."""
        views = (
            {view.renderWindow().GetRenderers().GetFirstRenderer(): view for view in _slice_views()} if lines else {}
        )
        if lines == self.lines and views.keys() == self._actors.keys():
            return
        for renderer, actors in self._actors.items():
            for actor in actors:
                renderer.RemoveViewProp(actor)
        self.lines, self._actors = lines, {}
        for renderer, view in views.items():
            scale = view.devicePixelRatioF() if hasattr(view, "devicePixelRatioF") else 1
            scale *= min(1.0, max(_SMALLEST_SIZE, _LINES_AT_FULL_SIZE / len(lines)))
            self._actors[renderer] = [_actor(line, number, scale) for number, line in enumerate(lines)]
            for actor in self._actors[renderer]:
                renderer.AddViewProp(actor)
        for view in _slice_views():
            view.scheduleRender()


def _slice_views() -> Iterator[VtkObject]:
    if hasattr(getattr(slicer, "app", None), "layoutManager") and (manager := slicer.app.layoutManager()):
        yield from (manager.sliceWidget(name).sliceView() for name in manager.sliceViewNames())


def _actor(line: Line, number: int, scale: float) -> VtkObject:
    """Lines that do not fit below the left corner go below the right one."""
    actor, corner, is_right = vtkTextActor(), vtkCoordinate(), number >= _LINES_IN_COLUMN
    actor.SetInput(readable(line[0]).replace("$", "\\$").replace("|", "¦"))  # VTK would set these as mathematics.
    style = actor.GetTextProperty()
    style.SetFontSize(round(_FONT_PIXELS * scale))
    style.SetColor(line[1])
    style.SetBold(True)
    style.SetBackgroundOpacity(0.55)
    style.SetVerticalJustificationToTop()
    style.SetJustification(VTK_TEXT_RIGHT if is_right else VTK_TEXT_LEFT)
    corner.SetCoordinateSystemToNormalizedViewport()
    corner.SetValue(is_right, 1)
    actor.GetPositionCoordinate().SetReferenceCoordinate(corner)
    down_pixels = _INSET_PIXELS + (number - _LINES_IN_COLUMN * is_right) * _LINE_PIXELS
    actor.SetPosition((-_INSET_PIXELS if is_right else _INSET_PIXELS) * scale, -down_pixels * scale)
    return actor
