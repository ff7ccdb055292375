"""Triangle meshes and planar contours: their arithmetic, their inside, and filling them with voxels."""
