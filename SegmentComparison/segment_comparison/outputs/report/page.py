"""Filling a template. Every report extends `base.html` and draws its parts with `macros.html`."""

import base64
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from segment_comparison.cohort.checkpoints import Checkpoint, no_checkpoint
from segment_comparison.outputs.figures.canvas import rendered
from segment_comparison.outputs.files import replacing
from segment_comparison.outputs.text import readable
from segment_comparison.version import __version__

_LONGEST_FILE_STEM = 80


@dataclass(frozen=True)
class Picture:
    """A figure inside the page."""

    draw: Callable[[], Figure]
    """Called only when the figure is needed, so that no more than one is in memory."""
    name: str
    caption: str

    @property
    def file_stem(self) -> str:
        """The name under which the reader saves it."""
        # The end says which figure it is.
        return re.sub(r"\W+", "-", self.name)[-_LONGEST_FILE_STEM:].strip("-")


def write_page(path: str | Path, template: str, checkpoint: Checkpoint = no_checkpoint, **context: object) -> None:
    """`checkpoint` is called before each figure is drawn, and may cancel by raising."""

    def source(picture: Picture) -> str:
        checkpoint()
        return f"data:image/svg+xml;base64,{base64.b64encode(rendered(picture.draw(), 'svg')).decode()}"

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shown=shown, sort_key=_sort_key, source=source)
    page = environment.get_template(template).render(version=__version__, **context)
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def shown(value: object, unit: str = "") -> str:
    """Rounded so that the decimal points of a column line up, unless that would hide a small value."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"inf": "∞", "-inf": "−∞", "nan": "–"}[str(value)]
    if isinstance(value, float) and 0 < abs(value) < 0.0001:
        return f"{value:.1e}"
    if not isinstance(value, float) or not unit:
        return readable(value)
    if unit.endswith(("²", "³")) and (abs(value) >= 10 or value == 0):
        return f"{value:z.0f}"
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:z.2f}"


def _sort_key(value: object) -> str:
    """The full-precision number, as JavaScript reads it."""
    return str(value).lstrip("<").replace("inf", "Infinity")
