"""The logic class: nodes in, nodes out. It imports slicer, and has no widgets."""

from segment_comparison.mrml.logic import SegmentCompareLogic

__all__ = ["SegmentCompareLogic"]
