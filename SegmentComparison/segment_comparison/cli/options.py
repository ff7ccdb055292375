"""The options that all commands share. Each has the same name in Python."""

import argparse
from typing import Any, cast

from segment_comparison.api.options import Options
from segment_comparison.errors import InputError
from segment_comparison.inputs.read_options import MESH_SPACES
from segment_comparison.measures.catalogue import ON_REQUEST
from segment_comparison.measures.conventions import CONVENTIONS
from segment_comparison.measures.settings import ALIGNMENTS, BORDERS, DEFAULT_TOLERANCE_MM, REFERENCE_SLICES


def add_common_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what is computed").add_argument
    add(
        "--convention",
        type=str.lower,
        choices=[*CONVENTIONS, "all"],
        help="whose definitions to use (default: standard, or mesh for two meshes)",
    )
    add(
        "--tolerance",
        metavar="MM",
        type=_tolerance,
        action="extend",
        help=f"of surface Dice (default: {DEFAULT_TOLERANCE_MM:g}); repeat for several, or NAME=MM per structure",
    )
    add("--percentiles", metavar="P,...", type=_numbers, action="extend", help="Hausdorff percentiles besides 95")
    add(
        "--measures",
        metavar="NAME,...",
        type=_names,
        action="extend",
        help=f"further measures: {', '.join(ON_REQUEST)}",
    )
    add("--border", type=str.lower, choices=BORDERS, help="open leaves out faces cut by the image (default: closed)")
    add("--region", metavar="FILE|MM", type=_region, help="kappa's region: a mask, or a margin around the joint box")
    add("--within", metavar="FILE", help=f"restrict both inputs to a mask, or to {REFERENCE_SLICES}")

    add = parser.add_argument_group("how inputs are read").add_argument
    add("--align", type=str.lower, choices=ALIGNMENTS, help="for headers that disagree: trust them, or ignore them")
    add("--labels", metavar="FILE", help="names for label values, a mapping between the sides, or unions")
    add("--segments", metavar="NAME", action="append", help="compare only this structure; repeat it for several")
    add("--threshold", metavar="P", type=float, help="for probability maps: the lowest value that is inside")
    add("--background", metavar="VALUE|COLOUR", help="what is background, such as 255 or white (default: 0, or black)")
    add("--mesh-space", type=str.upper, choices=MESH_SPACES, help="of mesh files that do not say (default: LPS)")
    add(
        "--pixel-size",
        metavar="MM[,MM]",
        type=_numbers,
        help="of files that give none: one size, or width,height[,depth]",
    )
    add("--image", metavar="PATH", help="the image, such as a CT series, whose grid an RTSTRUCT or a mesh takes")
    add("--workers", metavar="N", type=int, help="how many cores to use (default: all)")


def options_from(arguments: argparse.Namespace) -> Options:
    options: dict[str, Any] = {
        name: value for name, value in vars(arguments).items() if name in Options.__annotations__ and value is not None
    }
    if "tolerance" in options:
        options["tolerance"] = _combined_tolerance(options["tolerance"])
    if len(options.get("pixel_size", ())) == 1:
        options["pixel_size"] = options["pixel_size"][0]
    return cast(Options, options)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _numbers(text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or numbers with commas between them") from None


def _tolerance(text: str) -> list[tuple[str, float]]:
    # No comma lists here: 1,5 could be meant as one and a half.
    name, _, number = text.rpartition("=")
    try:
        return [(name, float(number))]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 1.5, or NAME=1.5") from None


def _combined_tolerance(given: list[tuple[str, float]]) -> float | list[float] | dict[str, float]:
    named = [bool(name) for name, _ in given]
    if any(named) and not all(named):
        raise InputError("--tolerance is given both with and without a structure's name: use one form.")
    if any(named):
        return dict(given)
    return given[0][1] if len(given) == 1 else [number for _, number in given]


def _region(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
