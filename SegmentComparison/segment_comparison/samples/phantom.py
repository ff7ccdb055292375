"""An abdominal phantom, outlined twice: the second time with the errors that automatic methods make."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segment_comparison.samples.labelmap import Colour, Labelmap

Vector = tuple[float, float, float]
FIELD_OF_VIEW_MM = (240.0, 384.0, 384.0)


@dataclass(frozen=True)
class _Lobe:
    """An ellipsoid. Coordinates are millimetres towards superior, posterior and left."""

    centre_mm: Vector
    radii_mm: Vector
    drawn_in: tuple[str, ...] = ("reference", "test")


@dataclass(frozen=True)
class _Organ:
    name: str
    colour: Colour
    lobes: tuple[_Lobe, ...]
    test_growth_mm: float = 0.0
    test_shift_mm: Vector = (0.0, 0.0, 0.0)


_ORGANS = (
    _Organ(
        "Liver",
        (0.87, 0.51, 0.40),
        (
            _Lobe((35, 0, -68), (66, 72, 58)),
            _Lobe((55, -32, -15), (38, 40, 60)),
            _Lobe((62, -42, 36), (20, 22, 26), ("reference",)),  # the tip of the left lobe is missed
            _Lobe((-22, -28, -92), (22, 22, 22), ("test",)),  # a leak into the bowel
        ),
    ),
    _Organ("Spleen", (0.62, 0.42, 0.64), (_Lobe((40, 42, 98), (46, 38, 24)),), test_growth_mm=1.5),
    _Organ("Kidney right", (0.73, 0.40, 0.33), (_Lobe((-62, 48, -66), (48, 26, 27)),), test_shift_mm=(2, 1, -2)),
    _Organ(
        "Kidney left",
        (0.73, 0.40, 0.33),
        (_Lobe((-50, 50, 64), (48, 26, 27)), _Lobe((-20, 8, 100), (6, 6, 6), ("test",))),  # a stray island
    ),
    _Organ("Aorta", (0.88, 0.38, 0.30), (_Lobe((0, 28, 12), (112, 12, 12)),), test_growth_mm=-0.8),
    _Organ("Gallbladder", (0.55, 0.59, 0.38), (_Lobe((-24, -62, -42), (20, 13, 13), ("reference",)),)),
)


def phantom(shape: tuple[int, int, int] = (96, 512, 512), seed: int = 0) -> tuple[Labelmap, Labelmap]:
    """A reference and a test with six organs. `shape` sets the resolution, and `seed` the organs' undulation."""
    spacing = (FIELD_OF_VIEW_MM[0] / shape[0], FIELD_OF_VIEW_MM[1] / shape[1], FIELD_OF_VIEW_MM[2] / shape[2])
    axes_mm = [
        (np.arange(count, dtype=np.float32) - (count - 1) / 2) * step
        for count, step in zip(shape, spacing, strict=True)
    ]
    names = {label: organ.name for label, organ in enumerate(_ORGANS, 1)}
    colours = {label: organ.colour for label, organ in enumerate(_ORGANS, 1)}
    labelmaps = []
    for side in ("reference", "test"):
        array = np.zeros(shape, np.uint8)
        for label, organ in enumerate(_ORGANS, 1):
            _draw(array, axes_mm, label, organ, side, seed)
        labelmaps.append(Labelmap(array, spacing, names, colours))
    return labelmaps[0], labelmaps[1]


def _draw(
    array: NDArray[np.uint8], axes_mm: list[NDArray[np.float32]], label: int, organ: _Organ, side: str, seed: int
) -> None:
    is_test = side == "test"
    for lobe in (lobe for lobe in organ.lobes if side in lobe.drawn_in):
        centre = np.add(lobe.centre_mm, np.multiply(organ.test_shift_mm, is_test)).tolist()
        box = tuple(
            slice(*axis.searchsorted([middle - 1.3 * radius - 6, middle + 1.3 * radius + 6]))
            for axis, middle, radius in zip(axes_mm, centre, lobe.radii_mm, strict=True)
        )
        points = np.ix_(*(axis[part] for axis, part in zip(axes_mm, box, strict=True)))
        radial = np.sqrt(sum(((p - c) / r) ** 2 for p, c, r in zip(points, centre, lobe.radii_mm, strict=True)))
        size_mm = min(lobe.radii_mm)
        outside_mm = (radial - 1) * size_mm + 0.07 * size_mm * undulation(points, 70, (seed, label))
        if is_test:
            outside_mm += 0.8 * undulation(points, 35, (seed, label, 1)) - organ.test_growth_mm
        array[box][outside_mm < 0] = label


def undulation(
    points_mm: tuple[NDArray[np.float32], ...], wavelength_mm: float, seed: tuple[int, ...]
) -> NDArray[np.float32]:
    """Smooth noise of about unit size on an open mesh of coordinates."""
    random = np.random.default_rng(seed)
    total = np.zeros(np.broadcast_shapes(*(axis.shape for axis in points_mm)), np.float32)
    for _ in range(4):
        z, y, x = (
            np.cos(axis * random.normal(0, 2 * np.pi / wavelength_mm) + random.uniform(0, 2 * np.pi))
            for axis in points_mm
        )
        total += z * y * x
    return total
