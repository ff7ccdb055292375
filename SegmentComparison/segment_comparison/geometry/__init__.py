"""Grids, voxel sets, meshes, alignment, surfaces and the distance search."""
