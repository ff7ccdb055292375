"""Which structure each segment stands for. All of it works on names and label values, without voxels."""
