"""Triangle meshes: their arithmetic and their inside. Also filling meshes and contours with voxels."""
