"""Compare two segmentations."""

from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from typing import Unpack

from segment_comparison.api.options import INPUT_OPTIONS, Options, read_options, selected_segments, settings_from
from segment_comparison.api.result import Result
from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.pairing import pair_chosen, pair_segments
from segment_comparison.inputs.sources import Source, read_segmentation
from segment_comparison.measures.case import Case
from segment_comparison.progress import Progress, no_progress

_BYTES_FOR_A_THREAD = 10_000_000


def compare(
    reference: Source,
    test: Source,
    reference_segment: str | int | None = None,
    test_segment: str | int | None = None,
    *,
    progress: Progress = no_progress,
    **options: Unpack[Options],
) -> Result:
    """Compare every paired segment of two inputs, or the two segments given by name, ID or label value.

    An input is a file, a folder with one file per structure, a SimpleITK image, or an array with `spacing=`.
    Bad input raises `InputError`.
    """
    settings = settings_from(options)
    if options.get("spacing") is not None and all(isinstance(each, str | PathLike) for each in (reference, test)):
        raise InputError(
            "spacing= is for arrays, but both inputs are files: leave it out, or give pixel_size= for PNG."
        )
    first, second = _read_both(reference, test, options)
    labels = options.get("labels")
    case = Case([first, second], settings)
    if reference_segment is None and test_segment is None:
        pairs = pair_segments(first, second, labels, selected_segments(options), sources=(reference, test))
    else:
        pairs = pair_chosen(first, second, reference_segment, test_segment, labels, sources=(reference, test))
    further_inputs = [options.get(name) for name in INPUT_OPTIONS]
    return Result(first, second, settings, case.compare(first, second, pairs, progress), further_inputs)


def _read_both(reference: Source, test: Source, options: Options) -> tuple[Segmentation, Segmentation]:
    """On two threads, since inflating and scanning release the interpreter. The distance search gains nothing so."""
    reading = read_options(options)
    is_light = isinstance(test, Segmentation) or getattr(test, "nbytes", _BYTES_FOR_A_THREAD) < _BYTES_FOR_A_THREAD
    if is_light or options.get("workers") == 1:
        return read_segmentation(reference, reading, "The reference"), read_segmentation(test, reading, "The test")
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(read_segmentation, test, reading, "The test")
        return read_segmentation(reference, reading, "The reference"), second.result()
