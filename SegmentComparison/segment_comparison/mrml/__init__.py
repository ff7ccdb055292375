"""The logic class: nodes in, nodes out. It imports slicer, never qt."""

from segment_comparison.mrml.logic import SegmentCompareLogic

__all__ = ["SegmentCompareLogic"]
