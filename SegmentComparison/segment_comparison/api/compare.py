"""Compare two segmentations."""

from typing import Unpack

from segment_comparison.api.options import Options, read_options, selected_segments, settings_from
from segment_comparison.api.result import Result
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.pairing import pair_chosen, pair_segments
from segment_comparison.inputs.sources import Source, read_segmentation
from segment_comparison.measures.case import Case
from segment_comparison.progress import Progress, no_progress
from segment_comparison.threads import mapped, using_cores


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
    reading, labels = read_options(options), options.get("labels")
    with using_cores(options.get("workers")):
        sides = (reference, "The reference"), (test, "The test")
        is_heavy = not any(
            isinstance(source, Segmentation) or getattr(source, "size", 2**20) < 2**20 for source, _ in sides
        )
        first, second = mapped(lambda side: read_segmentation(side[0], reading, side[1]), sides, is_heavy=is_heavy)
        case = Case([first, second], settings)
        if reference_segment is None and test_segment is None:
            pairs = pair_segments(first, second, labels, selected_segments(options))
        else:
            pairs = pair_chosen(first, second, reference_segment, test_segment, labels)
        comparisons = case.compare(first, second, pairs, progress)
    further_inputs = [options.get(name) for name in ("labels", "region", "within", "image")]
    return Result(first, second, settings, comparisons, further_inputs)
