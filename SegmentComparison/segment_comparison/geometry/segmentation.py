"""What every input becomes, whether it was a file, an array or a node."""

from dataclasses import dataclass, replace

from segment_comparison.geometry.grid import Grid
from segment_comparison.geometry.shapes import Shape
from segment_comparison.geometry.types import Floats

MAX_SEGMENTS = 4096


@dataclass(frozen=True, eq=False)
class Segment:
    """One structure. It owns its data: nothing here is a view of a node or of the caller's array."""

    shape: Shape
    name: str | None = None
    label: int | None = None
    id: str | None = None
    """Slicer's segment ID."""
    code: str | None = None
    """A terminology code that identifies the structure, as `scheme:value`, with `+scheme:value` for a modifier."""
    color: tuple[float, float, float] | None = None

    @property
    def title(self) -> str:
        return self.name or str(self.label if self.label is not None else self.id)


@dataclass(frozen=True, eq=False)
class Segmentation:
    source: str
    """Names the input in messages and notes: a file's or a node's name, never an absolute path."""
    segments: tuple[Segment, ...]
    grid: Grid | None = None
    """The full grid: the whole image, not the extent that a labelmap is cropped to."""
    calibrated: bool = True
    """False for a picture without a pixel size, whose lengths are pixels."""
    frame_of_reference: str | None = None
    """DICOM's Frame of Reference UID."""
    placement: str | None = None
    """The ID of a node's parent transform. Inputs with different placements were put there on purpose."""
    identity: str | None = None
    """The node's ID or the file's resolved path, equal when both sides come from one input."""
    notes: tuple[str, ...] = ()
    """Sentences for every row that uses this input."""
    is_located: bool = True
    """False for an array or a picture, whose place and directions in the patient are unknown."""

    def transformed(self, matrix: Floats) -> "Segmentation":
        return replace(
            self,
            segments=tuple(replace(segment, shape=segment.shape.transformed(matrix)) for segment in self.segments),
            grid=self.grid and Grid(self.grid.shape, matrix @ self.grid.affine),
        )


@dataclass(frozen=True, eq=False)
class Pair:
    """Two segments to compare. A side is None where that input lacks the structure."""

    name: str
    reference: Segment | None
    test: Segment | None
    unpaired: bool = False
    """The name occurs on one side only, so the pair is listed but not scored."""
    notes: tuple[str, ...] = ()
    ignored: tuple[Segment | None, Segment | None] = (None, None)
    """The voxels of the reference and of the test that nobody annotated. They count on neither side."""
