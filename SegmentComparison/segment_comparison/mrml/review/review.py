"""Opening a review's rows in the views, rating them and correcting them."""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from segment_comparison.api.cohort_result import CohortResult
from segment_comparison.api.compare import Result
from segment_comparison.errors import InputError
from segment_comparison.evaluation.outlines import Outline, outlines_of
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.mrml.jobs import give_threads_turns, waited_for
from segment_comparison.mrml.review.nodes import CaseNodes
from segment_comparison.mrml.stage.aiming import frame_slices
from segment_comparison.mrml.stage.captions import Line
from segment_comparison.mrml.stage.stage import CaseOnStage, Stage
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.protocol.protocol import Protocol
from segment_comparison.review.corrections import Edit
from segment_comparison.review.editing import are_same
from segment_comparison.review.opening import Opened
from segment_comparison.review.review import Review, Stopwatch
from segment_comparison.review.rows import Item, RowKey
from segment_comparison.review.together import Together, together
from segment_comparison.table import Row, segment_title
from segment_comparison.views.colours import AGREED, REFERENCE, TEST

_WHITE = (1.0, 1.0, 1.0)
_log = logging.getLogger("segment_comparison")


@dataclass(eq=False)
class OpenRow:
    """A row that has been read, and what has become of its outline."""

    shown: Opened
    saved: Edit
    edit: Edit
    """What the test node holds."""
    together: Together | None = None
    is_on_disk: bool = True
    """False while `edit` differs from what is saved, and its draft could not be written."""

    @property
    def is_edited(self) -> bool:
        return not are_same(self.edit.parts, self.saved.parts)

    @property
    def is_original(self) -> bool:
        return are_same(self.edit.parts, self.shown.original)

    def comparing(self) -> Callable[[], Result]:
        """What gives the row's comparison with the outline as it is now, on any thread."""
        return (lambda: self.shown.result) if self.is_original else partial(self.shown.compared, self.edit.parts)


class SceneReview(Review):
    """Shows a run's cases on their images, one row at a time, and keeps what the reviewer says and corrects.

        review = logic.review("results/", reviewer="AB")
        review.open(review.rows[0])
        review.rate(4, "caudal end too long")
        review.saveCorrection()  # after editing review.testNode
        review.next()
        review.close()

    An edit is kept on the disk as it is made. It comes back with its row until it is saved or discarded.
    """

    def __init__(
        self,
        scene: Scene,
        stage: Stage,
        run: CohortResult | str | os.PathLike[str],
        reviewer: str,
        blind: bool,
        seed: int,
    ) -> None:
        super().__init__(run, reviewer, blind, seed)
        self._scene, self._stage, self._nodes = scene, stage, CaseNodes(scene, self._onEdit)
        self._observers: list[int] = []
        self._looking = self._editing = Stopwatch()
        self.current: OpenRow | None = None
        self.item: Item | None = None
        """Where the review stands, also after that row could not be opened."""
        self.onEdit: Callable[[], None] = lambda: None

    # What is shown

    @property
    def imageNode(self) -> Node | None:
        """None if the case has no image that fits. `remark` then says why."""
        return self._nodes["image"] or self._imageInScene()

    @property
    def sourceNode(self) -> Node | None:
        """Segment Editor's source volume: the image, or a black one in its place."""
        return self.imageNode or self._stage.backdrop.volume

    @property
    def referenceNode(self) -> Node | None:
        """None in a blind review, which shows one outline at a time."""
        return self._nodes["reference"]

    @property
    def testNode(self) -> Node | None:
        """The outline under review. Edit it with Segment Editor, or in any other way."""
        return self._nodes["test"]

    @property
    def row(self) -> Row | None:
        """The one that is open, as in `rows`."""
        return self.list.table([self.current.shown.item]).rows()[0] if self.current else None

    @property
    def remark(self) -> str:
        """Why the open row has no image, or what is doubtful about it."""
        return self.current.shown.remark if self.current else ""

    @property
    def result(self) -> Result:
        """The open row's comparison, with the outline as it has been edited. A blind review has none."""
        self._notBlind("numbers")
        return self._followed().comparing()()

    @property
    def isEdited(self) -> bool:
        """Whether the open row has an edit that is not saved as a correction."""
        return self.current is not None and self._followed().is_edited

    @property
    def isCovered(self) -> bool:
        """Whether a slice view has been given another image. The outlines are hidden until the row is opened again."""
        return self.current is not None and self._stage.is_covered

    # Going from row to row

    def open(self, row: RowKey) -> None:
        """Show `row`, which is one of `rows` or an index into them, on its image and at its worst spot."""
        item = self.leaveFor(self.list.find(row))
        try:
            self.show(self.read(item))
        except InputError:
            self.closeCase()
            raise
        if self.remark:
            _log.warning(self.remark)

    def next(self) -> Row | None:
        """Open the next of the `rows`, and return it. After the last, the open row stays and this returns None."""
        return self._step(1)

    def previous(self) -> Row | None:
        """As `next`, in the other direction."""
        return self._step(-1)

    def closeCase(self) -> None:
        """Remove the case's nodes, and give the user's own patient and views back."""
        self._keepEdit()
        self._remove()

    def close(self) -> None:
        """End the review. All that it was told is on the disk already."""
        self.closeCase()
        self.reader.keep(())

    # `open` in three steps, of which the second is long and may run on any thread

    def leaveFor(self, item: Item) -> Item:
        """Let go of the open row. Its picture stays until `show`, or goes with `closeCase` if `read` fails."""
        self._keepEdit()
        self.current, self.item = None, item
        return item

    def read(self, item: Item) -> OpenRow:
        """It touches no node."""
        shown = self.prepare(item)
        saved = self.corrections.saved(shown)
        shown.window  # noqa: B018 (it is computed here, off the main thread)
        return OpenRow(shown, saved, self.corrections.draft(shown) or saved)

    def show(self, row: OpenRow) -> None:
        """Put what `read` gave into the views."""
        shown, nodes, title = row.shown, self._nodes, self.list.title(row.shown.item)
        nodes.remove("test", "original", "outlines", "agreement")
        if shown.image and shown.window:
            nodes.show_image(shown.image, shown.window, "Image" if self.blind else shown.place.case.name)
        if not self.blind:
            nodes.show_solid(
                "reference", shown.solids[1], f"{self._otherName(shown)} · {segment_title(shown.item.outline.segment)}"
            )
        nodes.show_test(shown, row.edit.parts, title)
        self.current, self._looking, self._editing = row, Stopwatch(), Stopwatch(row.edit.seconds)
        self._arrange()
        if shown.image is None:
            nodes.remove("image")
        with self._stage.aiming():
            frame_slices(self._scene, shown.framed(self.blind), shown.focus_mm(self.blind))
        if not self._observers:
            events = self._scene.StartCloseEvent, self._scene.StartImportEvent
            self._observers = [self._scene.AddObserver(event, self._onClose) for event in events]
        self.read_ahead(shown.item)
        give_threads_turns(lambda: self.reader.is_reading and self.current is row)

    # Rating and correcting

    def rate(self, rating: int, comment: str = "") -> None:
        """Rate the open row's outline as its method drew it, before any correction. It is on the disk at once.

        Parameters
        ----------
        rating
            5 use as is, 4 edits that are not needed, 3 minor edits needed, 2 major edits needed, 1 unusable.
        comment
            Any words.
        """
        self.record(self._open().shown.item, rating, comment, self._looking.lap())

    def saveCorrection(self) -> Path:
        """Write the method's whole segmentation with the edited outline to a file of its own, and return its path."""
        current = self._followed()
        if not current.shown.can_be_edited:
            raise InputError("This segmentation holds an open mesh, which has no voxels to correct.")
        path = self.corrections.save(current.shown, current.edit)
        current.saved, current.is_on_disk = current.edit, True
        self._mark(current)
        self.run.forget_reviews()
        return path

    def discardEdit(self) -> None:
        """Return the open row's outline to how it was last saved."""
        current = self._open()
        self.corrections.remove_draft(current.shown.item.outline)
        current.edit, current.is_on_disk, self._editing = current.saved, True, Stopwatch(current.saved.seconds)
        self._nodes.show_test(current.shown, current.edit.parts, self.list.title(current.shown.item))
        self._mark(current)
        self._arrange()

    def completeCorrections(self) -> list[Path]:
        """Add the cases that needed no correction, so that a batch can take each method's folder. Returns those."""
        folders: list[Path] = waited_for(
            lambda progress: self.complete_corrections(lambda: progress(0, 0)), None, "Saving"
        )
        return folders

    def saveResults(self) -> None:
        """Bring the folder's tables and report up to date with the ratings of all reviewers."""
        waited_for(lambda progress: self.save_results(lambda: progress(1, 1)), None, "Saving")

    def protocolWith(self, predictor: Mapping[str, Any]) -> Protocol:
        """The run's protocol with the limit of `predictor`, which is a row of `run.tables["predictors"]`."""
        return self.protocol_with(predictor)

    # All methods or raters at once

    def showAll(self, shown: bool = True) -> None:
        """Show the open structure as every method or rater drew it, with their consensus and how many agree."""
        self.showTogether(self.readTogether() if shown else None)

    def readTogether(self) -> Together:
        """The long part of `showAll`, for any thread."""
        self._notBlind("other outlines")
        outline = self._open().shown.item.outline
        return together(self.run, outline.case, outline.segment, self.reader)

    def showTogether(self, every: Together | None) -> None:
        """The rest of `showAll`. None goes back to the row's two outlines."""
        self._open().together = every
        self._nodes.remove("outlines", "agreement")
        if every is not None:
            self._nodes.show("agreement", every.agreement, "How many agree")
            self._nodes.show("outlines", every.outlines, "All outlines")
        self._arrange()

    def _step(self, step: int) -> Row | None:
        if (item := next(self.list.after(self.item, step), None)) is None:
            return None
        self.open(item.cells)
        return self.row

    def _open(self) -> OpenRow:
        if self.current is None:
            raise InputError("No row is open: open one first.")
        return self.current

    def _notBlind(self, what: str) -> None:
        if self.blind:
            raise InputError(f"A blind review hides the {what}: open one that is not blind.")

    def _followed(self) -> OpenRow:
        """The open row with what the test node holds now, whose draft is written if it is new."""
        current = self._open()
        if self.testNode is not None and current.shown.can_be_edited:
            parts = self._nodes.read_test(current.shown)
            if not are_same(parts, current.edit.parts):
                current.edit, current.is_on_disk = Edit(parts, self._editing.lap()), False
        if not current.is_on_disk:
            outline = current.shown.item.outline
            if current.is_edited:
                self.corrections.write_draft(outline, current.edit)
            else:
                self.corrections.remove_draft(outline)
            current.is_on_disk = True
            self._mark(current)
        return current

    def _keepEdit(self) -> None:
        """A script can change voxels without an event."""
        if self.current is not None:
            self._followed()

    def _onEdit(self) -> None:
        if self.current is not None:
            try:
                self._followed()
            except InputError as error:  # It is tried again, and raised, before the row is left.
                _log.warning(error)
            if self._nodes["original"] is None:
                self._arrange()
            self.onEdit()

    def _onClose(self, *_event: object) -> None:
        if not vars(self):  # Python is freeing a review that was never closed, together with its scene.
            return
        try:
            self._keepEdit()
        finally:
            self._remove()

    def _remove(self) -> None:
        for tag in self._observers:
            self._scene.RemoveObserver(tag)
        self.current, self._observers = None, []
        if self._stage.case is not None and self._stage.case.close == self.closeCase:
            self._stage.remove_case()
        self._nodes.remove()

    def _mark(self, current: OpenRow) -> None:
        outline = current.shown.item.outline
        is_saved = any(Outline.of(row) == outline for row in self.corrections.rows)
        self.mark([outline], "unsaved" if current.is_edited else "saved" * is_saved)

    def _arrange(self) -> None:
        current = self._open()
        if current.is_original:
            self._nodes.remove("original")
        else:
            self._nodes.show_original(current.shown)
        for role in ("reference", "test", "original"):
            if (node := self._nodes[role]) is not None:
                node.GetDisplayNode().SetVisibility(current.together is None)
        image = self._nodes["image"] if current.shown.image else self._imageInScene()
        comparison = current.shown.result.comparisons[0]
        self._stage.show_case(
            CaseOnStage(comparison, image, self._nodes.segmentations, self._captions(), self.closeCase)
        )

    def _captions(self) -> list[Line]:
        current = self._open()
        shown, outline = current.shown, current.shown.item.outline
        if self.blind:
            lines: list[Line] = [(self.list.title(shown.item), _WHITE)]
        else:
            lines = [(f"{outline.case} · {segment_title(outline.segment)}", _WHITE)]
        if current.together is not None:
            return lines + current.together.legend
        own = ("" if self.blind else outline.method) + " (no outline)" * (not shown.solids[0].shape)
        if not self.blind:
            lines += [(self._otherName(shown) + " (no outline)" * (not shown.solids[1].shape), REFERENCE)]
        if current.is_original:
            lines += [(own.strip(), TEST)] * bool(own)
        else:
            lines += [(own.strip() or "as drawn", AGREED), ("corrected", TEST)]
        return lines + [("No image", _WHITE)] * (shown.image is None and self._imageInScene() is None)

    def _otherName(self, shown: Opened) -> str:
        return next(outlines_of(shown.item.row, self.run.cohort.sides))[0].method

    def _imageInScene(self) -> Node | None:
        """The volume node that a run on nodes was given."""
        image = self.current.shown.place.case.image if self.current else None
        return self._scene.GetNodeByID(image.identity or "") if isinstance(image, Segmentation) else None
