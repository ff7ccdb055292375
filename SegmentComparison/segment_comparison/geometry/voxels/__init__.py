"""Sets of voxels as runs: encoding, set operations, components and resampling."""
