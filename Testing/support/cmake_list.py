"""The module's CMakeLists.txt names every file that is shipped. Running this brings it in line with the tree."""

import re
from pathlib import Path

MODULE_FOLDER = Path(__file__).resolve().parents[2] / "SegmentComparison"
LIST_FILE = MODULE_FOLDER / "CMakeLists.txt"


def shipped_files():
    paths = [
        path.relative_to(MODULE_FOLDER) for path in MODULE_FOLDER.rglob("*") if path.is_file() and path != LIST_FILE
    ]
    return sorted(
        path.as_posix() for path in paths if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    )


def regenerated():
    text, files = LIST_FILE.read_text("utf-8"), shipped_files()
    for variable, are_scripts in (("MODULE_SCRIPTS", True), ("MODULE_RESOURCES", False)):
        lines = "".join(f"  {name}\n" for name in files if name.endswith(".py") == are_scripts)
        text = re.sub(rf"set\({variable}\n[^)]*\)", f"set({variable}\n{lines}  )", text)
    return text


if __name__ == "__main__":
    LIST_FILE.write_text(regenerated(), "utf-8")
