"""Generated segmentations for the demos, the tests and the benchmark."""
