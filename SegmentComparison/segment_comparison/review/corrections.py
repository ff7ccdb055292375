"""One reviewer's corrections: the files that a later batch can read, and the drafts of edits that are not yet saved."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from segment_comparison.api.cohort_result import CohortResult
from segment_comparison.api.compare import compare
from segment_comparison.errors import InputError
from segment_comparison.evaluation.outlines import Outline, is_current, method_name
from segment_comparison.geometry.segmentation import Mask, Segment, Segmentation
from segment_comparison.geometry.voxels.runs import Runs
from segment_comparison.outputs.reviews import corrections_of
from segment_comparison.outputs.seg_nrrd import SEG_NRRD, write_seg_nrrd
from segment_comparison.paths import file_names, unlimited
from segment_comparison.review.editing import Editable, Parts, new_part, parts_in
from segment_comparison.review.opening import Opened
from segment_comparison.storage import check_format, check_not_an_input, explaining, replacing
from segment_comparison.table import Row

DRAFT_VERSION = 1
_DRAFTS = ".drafts"


class Edit(NamedTuple):
    parts: Parts
    seconds: float = 0.0
    """The time that has gone into it."""


class Corrections:
    def __init__(self, run: CohortResult, folder: Path, reviewer: str) -> None:
        self._run, self._records = run, corrections_of(folder, reviewer)
        self.folder = self._records.path.parent
        self.rows = self._records.read()
        methods = dict.fromkeys(method_name(each.side, each.run, run.cohort.sides) for each in run.cohort.items)
        self._folders = file_names(methods, "")
        self._files = file_names((case.name for case in run.cohort.cases), SEG_NRRD)

    def path(self, case: str, method: str) -> Path:
        return self.folder / self._folders[method] / self._files[case]

    def saved(self, shown: Opened) -> Edit:
        """The outline as it was last saved, which is the original if it has not been corrected."""
        outline, original = shown.item.outline, shown.original
        rows = [row for row in self.rows if (row["case"], row["method"]) == outline[:2]]
        # A union shares its segments with other rows.
        titles = original.keys() & {title for row in rows for title in _titles(row)}
        own = [row for row in rows if row["segment"] == outline.segment and is_current(row, shown.item.digest)]
        if not (titles and shown.can_be_edited and unlimited(path := self.path(*outline[:2])).exists()):
            return Edit(original)
        stored = {title: each for title, each in parts_in(unlimited(path)).items() if title in titles}
        seconds = float(np.nan_to_num(own[-1]["editing_seconds"])) if own else 0.0
        return Edit(original | shown.editable.as_voxels(stored), seconds)

    def save(self, shown: Opened, edit: Edit) -> Path:
        """Write the whole segmentation with `edit` in it, and with its other structures as they were last saved."""
        outline, path = shown.item.outline, self.path(*shown.item.outline[:2])
        before = parts_in(unlimited(path)) if unlimited(path).exists() else {}
        self._write(shown.editable, {**shown.editable.parts, **before, **edit.parts}, path)
        cells: Row = {"editing_seconds": round(edit.seconds, 1), "added_path_length_mm": _drawn_mm(shown, edit.parts)}
        cells["edited_segments"] = json.dumps(list(edit.parts), ensure_ascii=False)
        self.rows = self._records.put(outline, shown.item.digest, cells)
        self.remove_draft(outline)
        return path

    def add_unchanged(self, editable: Editable, case: str, method: str) -> None:
        """Put the input among the corrections as it is."""
        self._write(editable, editable.parts, self.path(case, method))

    def _write(self, editable: Editable, parts: Parts, path: Path) -> None:
        check_not_an_input(path, self._run.inputs)
        segments = tuple(editable.as_voxels(parts).values())
        write_seg_nrrd(Segmentation(path.name, segments, editable.grid), path, is_durable=True)

    # Drafts are written at every brush stroke, so they hold only the runs of the edited segments.

    def drafted(self, outlines: Iterable[Outline]) -> list[Outline]:
        """Those of the `outlines` that have a draft."""
        names = {path.name for path in (self.folder / _DRAFTS).glob("*.npz")}
        return [outline for outline in (outlines if names else ()) if self._draft(outline).name in names]

    def write_draft(self, outline: Outline, edit: Edit) -> None:
        arrays: dict[str, object] = {
            "format_version": DRAFT_VERSION,
            "seconds": edit.seconds,
            "titles": list(edit.parts),
        }
        for number, part in enumerate(edit.parts.values()):
            assert isinstance(part.shape, Mask)
            arrays |= {
                f"runs{number}": [part.shape.runs.starts, part.shape.runs.ends],
                f"at{number}": part.shape.affine,
            }
        with replacing(self._draft(outline)) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    def draft(self, shown: Opened) -> Edit | None:
        if not (shown.can_be_edited and (path := unlimited(self._draft(shown.item.outline))).exists()):
            return None
        try:
            with path.open("rb") as file, np.load(file) as stored:
                check_format(
                    int(stored["format_version"]), DRAFT_VERSION, "The unsaved edit", "review under another name"
                )
                parts = {
                    title: replace(
                        shown.original.get(title) or new_part(title),
                        shape=Mask(Runs(*stored[f"runs{number}"]), stored[f"at{number}"]),
                    )
                    for number, title in enumerate(stored["titles"].tolist())
                }
                return Edit(shown.original | shown.editable.as_voxels(parts), float(stored["seconds"]))
        except InputError:
            raise
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            raise InputError(f"The unsaved edit of this outline is damaged: delete {path}.") from None

    def remove_draft(self, outline: Outline) -> None:
        with explaining(path := self._draft(outline)):
            unlimited(path).unlink(missing_ok=True)

    def _draft(self, outline: Outline) -> Path:
        return self.folder / _DRAFTS / f"{hashlib.sha256(ascii(tuple(outline)).encode()).hexdigest()[:20]}.npz"


def _titles(row: Row) -> list[str]:
    """Those of the segments that a correction has changed."""
    try:
        return list(map(str, json.loads(str(row["edited_segments"]))))
    except (ValueError, TypeError):
        return [str(row["segment"])]


def _drawn_mm(shown: Opened, parts: Parts) -> float:
    """The added path length of the correction. Every pixel of new contour was drawn, so there is no tolerance."""
    owner, grid = shown.editable.owner, shown.editable.grid
    corrected, original = (
        Segmentation(name, (Segment(shown.joined(each), "outline"),), grid, owner.calibrated)
        for name, each in (("corrected", parts), ("original", shown.original))
    )
    result = compare(corrected, original, tolerance=0, measures="added_path_length")
    return float(np.nan_to_num(result.rows()[0][result.column("added_path_length_mm").name]))
