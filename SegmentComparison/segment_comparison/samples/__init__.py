"""Generated segmentations for the demos, the tests and the benchmark."""

from segment_comparison.samples.labelmap import Labelmap
from segment_comparison.samples.phantom import phantom
from segment_comparison.samples.shapes import cube_and_sphere

__all__ = ["Labelmap", "cube_and_sphere", "phantom"]
