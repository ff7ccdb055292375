"""The pairs of segments that a comparison of two segmentations would score."""

from segment_comparison.evaluation.case import Case
from segment_comparison.evaluation.read_case import ReadCase, with_tables
from segment_comparison.inputs.cases import CaseInput
from segment_comparison.protocol.protocol import Protocol


def pair_segments(reference, test, labels=None, segments=None, sources=(None, None)):
    return _read(reference, test, Protocol(labels=labels, segments=segments), sources).pairs(0, 1)


def pair_chosen(reference, test, one, other, labels=None):
    return _read(reference, test, Protocol(labels=labels)).pairs(0, 1, (one, other))


def _read(reference, test, protocol, sources=(None, None)):
    items = [CaseInput("", "", sources[0] or reference), CaseInput("", "test", sources[1] or test)]
    return ReadCase(Case("", list(with_tables(items, protocol))), protocol, [reference, test])
