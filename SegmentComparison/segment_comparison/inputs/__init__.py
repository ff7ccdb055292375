"""Files, arrays and images become segmentations, and their segments are paired."""
