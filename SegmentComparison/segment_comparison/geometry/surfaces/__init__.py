"""A segment's surface in each convention's form: voxel centres, voxel corners or triangles."""
