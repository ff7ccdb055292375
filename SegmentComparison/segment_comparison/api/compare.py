"""Compare two segmentations."""

from typing import Unpack

from segment_comparison.api.options import Options, read_options, selected_segments, settings_from
from segment_comparison.api.result import Result
from segment_comparison.inputs.pairing import pair_chosen, pair_segments
from segment_comparison.inputs.sources import Source, read_segmentation
from segment_comparison.measures.case import Case
from segment_comparison.progress import Progress, no_progress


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
    first = read_segmentation(reference, read_options(options), "The reference")
    second = read_segmentation(test, read_options(options), "The test")
    case = Case([first, second], settings)
    if reference_segment is None and test_segment is None:
        pairs = pair_segments(first, second, options.get("labels"), selected_segments(options))
    else:
        pairs = pair_chosen(first, second, reference_segment, test_segment, labels=options.get("labels"))
    further_inputs = [options.get(name) for name in ("labels", "region", "within", "image")]
    return Result(first, second, settings, case.compare(first, second, pairs, progress), further_inputs)
