"""Generated segmentations for the demos, the tests and the benchmark."""

from segment_comparison.samples.phantom import Labelmap, cube_and_sphere, phantom

__all__ = ["Labelmap", "cube_and_sphere", "phantom"]
