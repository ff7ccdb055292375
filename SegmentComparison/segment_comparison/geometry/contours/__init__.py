"""Planar contours as solids: how thick each one is, what it encloses, and the exact surface and overlap."""
