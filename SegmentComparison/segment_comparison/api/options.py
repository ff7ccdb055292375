"""The options that compare, batch, study, the logic class and the command line share."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Final, TypedDict, cast

import numpy as np

from segment_comparison.errors import InputError
from segment_comparison.inputs.pairing import read_label_map
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.sources import Source, read_segmentation
from segment_comparison.measures.settings import REFERENCE_SLICES, Settings

INPUT_OPTIONS: Final = ("labels", "region", "within", "image")
"""The options that can name a file, which no output may replace."""


class Options(TypedDict, total=False):
    """None stands for an option's default."""

    convention: str | None
    tolerance: float | Sequence[float] | Mapping[str, float] | None
    percentiles: float | Sequence[float] | None
    measures: str | Sequence[str] | None
    border: str | None
    align: str | None
    region: Source
    within: Source
    labels: Any
    segments: str | int | Sequence[str | int] | None
    spacing: Sequence[float] | None
    pixel_size: float | Sequence[float] | None
    threshold: float | None
    background: int | str | None
    mesh_space: str | None
    image: str | Path | None
    workers: int | None


def read_options(options: Options) -> ReadOptions:
    label_map = read_label_map(options.get("labels"))
    return ReadOptions(
        spacing=options.get("spacing"),
        pixel_size=options.get("pixel_size"),
        threshold=options.get("threshold"),
        image=options.get("image"),
        background=options.get("background"),
        mesh_space=options.get("mesh_space"),
        named_values=label_map.values if label_map else frozenset(),
    )


def selected_segments(options: Options) -> list[str | int] | None:
    return _as_list(_plain(options.get("segments"))) or None


def settings_from(options: Options) -> Settings:
    """Check the options, and read the regions that they name."""
    unknown = options.keys() - Options.__annotations__.keys()
    if unknown:
        raise InputError(f"There is no option {min(unknown)!r}: use {', '.join(Options.__annotations__)}.")
    options = cast(Options, {name: _plain(value) for name, value in options.items()})
    workers = options.get("workers")
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise InputError(f"The number of workers is {workers!r}: give a whole number of 1 or more.")
    region, within = options.get("region"), options.get("within")
    if region is not None and not isinstance(region, int | float):
        region = read_segmentation(region, read_options(options).for_region(), "The region array")
    if within is not None and not (isinstance(within, str) and within == REFERENCE_SLICES):
        within = read_segmentation(within, read_options(options).for_region(), "The within array")
    given: dict[str, Any] = {name: options.get(name) for name in ("convention", "tolerance", "border", "align")}
    return Settings(
        **{name: value for name, value in given.items() if value is not None},
        percentiles=tuple(_as_list(options.get("percentiles"))),
        measures=tuple(_as_list(options.get("measures"))),
        region=region,
        within=within,
    )


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it stands for."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
