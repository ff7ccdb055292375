"""Colours as label values, so that a colour is the same structure in every picture.

A grey is its level from 0 to 255. Other colours lie in a range of their own, where blue cannot be taken for 255.
"""

import re

_FIRST_COLOUR = 1 << 30
TRANSPARENT = _FIRST_COLOUR
"""Free for this use, since black is the grey 0."""

_NAMES = {
    "black": 0x000000,
    "white": 0xFFFFFF,
    "red": 0xFF0000,
    "green": 0x00FF00,
    "blue": 0x0000FF,
    "yellow": 0xFFFF00,
    "cyan": 0x00FFFF,
    "magenta": 0xFF00FF,
}
_CODE = re.compile(r"#([0-9a-f]{6})|[a-z]+ \(#([0-9a-f]{6})\)")
_NUMBERED = re.compile(r"(?:segment[\s_-]*)?([0-9]{1,18})", re.IGNORECASE)


def colour_label(rgb: int) -> int:
    """The label value of the colour 0xRRGGBB."""
    level, rest = divmod(rgb, 0x010101)
    return _FIRST_COLOUR + rgb if rest else level


def is_colour(label: int) -> bool:
    """Whether a label value stands for a colour other than a grey."""
    return _FIRST_COLOUR < label < _FIRST_COLOUR + 0xFFFFFF


def rgb_of(label: int) -> int:
    """The colour 0xRRGGBB of a grey level or of a colour's label value."""
    return label - _FIRST_COLOUR if is_colour(label) else label * 0x010101


def label_title(label: int) -> str:
    """A label value as users read it: `7`, `red (#ff0000)` or `#804020`."""
    if not is_colour(label):
        return "transparent" if label == TRANSPARENT else str(label)
    code = f"#{rgb_of(label):06x}"
    return next((f"{name} ({code})" for name, rgb in _NAMES.items() if rgb == rgb_of(label)), code)


def colour_in(text: str, by_name: bool = False) -> int | None:
    """The label value of `#rrggbb` or of a colour's title. With `by_name`, a word such as `white` counts too."""
    word = text.strip().lower()
    if code := _CODE.fullmatch(word):
        return colour_label(int(code[1] or code[2], 16))
    if by_name and word in _NAMES:
        return colour_label(_NAMES[word])
    return TRANSPARENT if by_name and word == "transparent" else None


def number_in(name: str) -> int | None:
    """The N of `Segment_N` or of a bare number, or the label value of a colour such as `#ff0000`."""
    numbered = _NUMBERED.fullmatch(name.strip())
    return int(numbered[1]) if numbered else colour_in(name)
