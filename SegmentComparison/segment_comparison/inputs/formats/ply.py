"""Whether a PLY file is whole. VTK's reader crashes on a short binary file, and pads a short text file."""

import re

_SIZES = {
    **dict.fromkeys(("char", "uchar", "int8", "uint8"), 1),
    **dict.fromkeys(("short", "ushort", "int16", "uint16"), 2),
    **dict.fromkeys(("int", "uint", "int32", "uint32", "float", "float32"), 4),
    **dict.fromkeys(("double", "float64"), 8),
}

Element = tuple[int, list[tuple[int, int]]]
"""A number of rows, and for each property the bytes of its list's length (0 if it is no list) and of one value."""


def is_whole_ply(content: bytes) -> bool:
    end = re.search(rb"^end_header[ \t]*\r?\n", content, re.MULTILINE)
    if end is None:
        return False
    header, body = content[: end.start()].decode(errors="replace"), content[end.end() :]
    try:
        elements = _elements(header)
        if re.search(r"^format\s+ascii", header, re.MULTILINE):
            return _has_every_line(elements, body)
        return _has_every_byte(elements, body, "binary_big_endian" in header)
    except (ValueError, LookupError):
        return False


def _elements(header: str) -> list[Element]:
    elements: list[Element] = []
    for line in header.splitlines():
        match line.split():
            case ["element", _, rows]:
                elements.append((abs(int(rows)), []))
            case ["property", "list", length, value, _]:
                elements[-1][1].append((_SIZES[length], _SIZES[value]))
            case ["property", value, _]:
                elements[-1][1].append((0, _SIZES[value]))
    return elements


def _has_every_line(elements: list[Element], body: bytes) -> bool:
    rows = sum(count for count, _ in elements)
    if not rows:
        return True
    words = [line for line in body.splitlines() if line.strip()][rows - 1].split()
    used = 0
    for is_list, _ in next(properties for count, properties in reversed(elements) if count):
        used += 1 + (int(words[used]) if is_list else 0)
    return used <= len(words)


def _has_every_byte(elements: list[Element], body: bytes, is_big_endian: bool) -> bool:
    used = 0
    for rows, properties in elements:
        walked = 0
        while walked < rows and properties:
            start = used
            length_bytes: list[int] = []
            for length, value in properties:
                count = int.from_bytes(body[used : used + length], "big" if is_big_endian else "little")
                length_bytes += range(used, used + length)
                used += length + value * (count if length else 1)
            if used > len(body):
                return False
            # Nearly always all rows are like the first, which spares walking them.
            step, end = used - start, start + rows * (used - start)
            if not walked and all(body[at:end:step] == body[at : at + 1] * min(rows, len(body)) for at in length_bytes):
                walked, used = rows, end
            walked += 1
    return used <= len(body)
