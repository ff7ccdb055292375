"""Simple solids with known distances."""

import numpy as np

from segment_comparison.samples.labelmap import Labelmap


def cube_and_sphere(radius_mm: float = 30.0, spacing_mm: float = 1.0) -> tuple[Labelmap, Labelmap]:
    """A cube, and a sphere of the same volume and centre: they differ at eight corners and six faces."""
    half_count = int(1.4 * radius_mm / spacing_mm)
    centres_mm = (np.arange(2 * half_count) - half_count + 0.5) * spacing_mm
    z, y, x = np.ix_(centres_mm, centres_mm, centres_mm)
    half_side_mm = radius_mm * (np.pi / 6) ** (1 / 3)
    cube = np.maximum(np.maximum(abs(z), abs(y)), abs(x)) <= half_side_mm
    sphere = z**2 + y**2 + x**2 <= radius_mm**2
    spacing = (spacing_mm,) * 3
    return Labelmap(cube.view(np.uint8), spacing, {1: "Cube"}), Labelmap(sphere.view(np.uint8), spacing, {1: "Sphere"})
