"""A generated label array, and the forms in which the tools take it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from segment_comparison.geometry.grid import LPS_TO_RAS
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.geometry.types import Floats
from segment_comparison.inputs.arrays import from_label_array

Colour = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Labelmap:
    """Stored like an axial scan centred on the origin: the axes run to superior, posterior and left."""

    array: NDArray[np.uint8]
    spacing_mm: tuple[float, float, float]
    names: Mapping[int, str] = field(default_factory=dict)
    colours: Mapping[int, Colour] = field(default_factory=dict)

    @property
    def affine(self) -> Floats:
        to_lps = np.eye(4)
        to_lps[:3, :3] = np.diag(self.spacing_mm)[::-1]
        to_lps[:3, 3] = self._origin_lps_mm
        return LPS_TO_RAS @ to_lps

    def segmentation(self, source: str) -> Segmentation:
        unnamed = from_label_array(self.array, self.affine, source)
        segments = tuple(
            replace(segment, name=self.names.get(segment.label or 0), color=self.colours.get(segment.label or 0))
            for segment in unnamed.segments
        )
        return replace(unnamed, segments=segments)

    def save(self, path: str | Path) -> Path:
        """In any format that SimpleITK writes. A .seg.nrrd file keeps the names."""
        import SimpleITK as sitk

        image = sitk.GetImageFromArray(self.array)
        image.SetSpacing(self.spacing_mm[::-1])
        image.SetOrigin(self._origin_lps_mm)
        if str(path).endswith(".seg.nrrd"):
            for key, value in self._slicer_fields().items():
                image.SetMetaData(key, value)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(image, str(path), useCompression=True)
        return Path(path)

    @property
    def _origin_lps_mm(self) -> list[float]:
        return [-(count - 1) / 2 * step for count, step in zip(self.array.shape, self.spacing_mm, strict=True)][::-1]

    def _slicer_fields(self) -> dict[str, str]:
        extent = [bound for count in self.array.shape[::-1] for bound in (0, count - 1)]
        geometry = "".join(f"{number!r};" for number in [*self.affine[:, [2, 1, 0, 3]].ravel().tolist(), *extent])
        fields = {
            "Segmentation_MasterRepresentation": "Binary labelmap",
            "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
            "Segmentation_ConversionParameters": f"Reference image geometry|{geometry}|&",
            "Segmentation_ReferenceImageExtentOffset": "0 0 0",
        }
        for number, (label, name) in enumerate(self.names.items()):
            colour = " ".join(map(str, self.colours.get(label, (0.5, 0.68, 0.5))))
            segment = {"ID": f"Segment_{label}", "Name": name, "LabelValue": str(label), "Layer": "0", "Color": colour}
            segment["Extent"] = " ".join(map(str, extent))
            fields |= {f"Segment{number}_{key}": value for key, value in segment.items()}
        return fields
