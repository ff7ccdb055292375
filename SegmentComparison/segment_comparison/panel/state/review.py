"""A review in the panel: its settings, its list, and the row that is open."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from segment_comparison.api.cohort_result import CohortResult
from segment_comparison.errors import InputError
from segment_comparison.mrml.logic import SegmentCompareLogic
from segment_comparison.mrml.review.review import OpenRow, SceneReview
from segment_comparison.names import listed
from segment_comparison.panel.state.choices import REVIEW, Store, _
from segment_comparison.panel.state.cohort import written_report
from segment_comparison.panel.state.inputs import Watch
from segment_comparison.panel.state.options import in_panel_words
from segment_comparison.panel.state.sheet import Sheet
from segment_comparison.panel.state.viewer import Viewer
from segment_comparison.panel.state.worker import Worker
from segment_comparison.progress import Progress
from segment_comparison.review.rows import Item
from segment_comparison.table import Row, Table, cell_text

UNRATED, FAILED = "unrated", "failed"
_PLACE = "Review"


@dataclass(frozen=True)
class ReviewSettings:
    """They are kept on this computer and in no scene, so that a review goes on after Slicer has ended."""

    folder: str = ""
    reviewer: str = ""
    blind: bool = False
    worst: int = 0
    failed: bool = False
    random: int = 0
    """The sample. Without any of the three, all rows are listed."""


@dataclass(frozen=True)
class ListFilter:
    search: str = ""
    segment: str = ""
    method: str = ""
    kind: str = ""
    """`UNRATED`, `FAILED`, the name of a measure whose limit is failed, or empty."""


class ReviewState:
    def __init__(self, logic: SegmentCompareLogic, store: Store, viewer: Viewer, wake: Callable[[], None]) -> None:
        self._logic, self._store, self._viewer = logic, store, viewer
        self.worker, self.watch = Worker(), Watch(wake)
        self.settings, self.filter = ReviewSettings(), ListFilter()
        with suppress(ValueError, TypeError):
            self.settings = ReviewSettings(**json.loads(store.places.get(_PLACE) or "{}"))
        self.review: SceneReview | None = None
        self.sheet: Sheet | None = None
        self.items: list[Item] = []
        """Those of the sheet's rows."""
        self.is_correcting = self.shows_all = self.is_in_sight = False
        self.remark = ""
        """What the last action has to say."""

    @property
    def current(self) -> OpenRow | None:
        return self.review.current if self.review else None

    # Beginning and ending

    def change(self, **changes: Any) -> None:
        if changes.get("folder", self.settings.folder) != self.settings.folder:
            changes = {"worst": 0, "failed": False, "random": 0} | changes
        self.settings, self.worker.failure = replace(self.settings, **changes), None

    def why_not(self) -> str:
        """Why it cannot be started, or empty text."""
        if not self.settings.folder.strip():
            return _("Choose the output folder of a batch or a study.")
        return "" if self.settings.reviewer.strip() else _("Type your initials, under which your ratings are kept.")

    def start(self, result: CohortResult | None = None, row: Row | None = None) -> None:
        """On the settings' folder, or on the `result` that was written there, and at one of its rows."""
        self.close()
        if not self.why_not():
            settings = self.settings
            begin = partial(
                self._logic.review, result or settings.folder.strip(), settings.reviewer, blind=settings.blind
            )
            self.worker.start(_("Reading the results"), lambda progress: begin(), partial(self._begin, row))

    def close(self) -> None:
        self.leave()
        if self.review is not None:
            self.review.close()
        self.review, self.sheet, self.items, self.filter, self.remark = None, None, [], ListFilter(), ""

    def leave(self) -> None:
        """Give the views back. An edit stays on the disk, and the row opens again with `resume`."""
        self.worker.cancel()
        self.is_correcting = False
        if self._viewer.owner == REVIEW:
            self._viewer.clear()
        if self.review is not None:
            self.review.closeCase()

    def resume(self) -> None:
        if self.review and self.review.item and self.current is None and self.worker.job is None:
            self.open(self.review.item)

    # The list

    def narrow(self, **changes: str) -> None:
        self.filter = chosen = replace(self.filter, **changes)
        assert self.review is not None
        failed = chosen.kind == FAILED or (chosen.kind != UNRATED and chosen.kind)
        unrated = chosen.kind == UNRATED
        self.review.filter(chosen.search, segment=chosen.segment, method=chosen.method, failed=failed, unrated=unrated)
        self._stay_in_list()

    def sample(self, worst: int, failed: bool, random: int) -> None:
        self.change(worst=worst, failed=failed, random=random)
        self._apply_sample()
        self._stay_in_list()

    def sort(self, column: str | None, descending: bool) -> None:
        assert self.review is not None
        self.review.sort(column, descending)
        self.list_again()

    def list_again(self) -> None:
        if self.review is not None:
            self.items = self.review.list.shown
            self.sheet = Sheet(self.review.list.table(self.items))

    @property
    def index(self) -> int | None:
        """That of the open row in the sheet."""
        item = self.review and self.review.item
        return self.items.index(item) if item in self.items else None

    @property
    def kinds(self) -> dict[str, str]:
        """The choices of `ListFilter.kind`, with their titles."""
        assert self.review is not None
        kinds, run = {"": _("All rows"), UNRATED: _("Not yet rated")}, self.review.run
        if run.protocol.has_limits and not self.review.blind:
            every = (
                *run.protocol.limits,
                *(each for rules in run.protocol.structures.values() for each in rules.limits),
            )
            kinds[FAILED] = _("Fail a limit")
            kinds |= {each.measure: _("Fail in {name}").format(name=run.column(each.measure).title) for each in every}
        return kinds

    # The open row

    def open(self, item: Item) -> None:
        review = self.review
        assert review is not None
        with self._reporting():
            review.leaveFor(item)
            self.is_correcting = self.shows_all = False
            self._viewer.hide() if self._viewer.owner == REVIEW else self._viewer.clear()
            self.worker.start(_("Opening the case"), lambda progress: review.read(item), self._show)
            self.list_again()

    def step(self, step: int) -> None:
        assert self.review is not None
        if item := next(self.review.list.after(self.review.item, step), None):
            self.open(item)
        else:
            self.remark = (
                _("This is the last row of the list.") if step > 0 else _("This is the first row of the list.")
            )

    def rate(self, rating: int, comment: str) -> bool:
        """Whether it is on the disk."""
        if self.review is not None and self.current is not None:
            with self._reporting():
                self.review.rate(rating, comment)
                self.list_again()
                return True
        return False

    def comment(self, text: str) -> None:
        """That of a row which is rated already. Any other goes with the rating to come."""
        if self.review and (current := self.current) and current.shown.item.is_rated:
            with self._reporting():
                self.review.reword(current.shown.item, text)
                self.list_again()

    def save(self) -> bool:
        """Whether the correction is on the disk."""
        assert self.review is not None
        with self._reporting():
            path = self.review.saveCorrection()
            place = "" if self.review.blind else path.relative_to(self.review.folder).as_posix()
            self.remark = _("Saved as {place}.").format(place=place) if place else _("The correction is saved.")
            self.list_again()
            return True
        return False

    def discard(self) -> None:
        assert self.review is not None
        with self._reporting():
            self.review.discardEdit()
            self.follow_edits()

    def show_all(self, is_shown: bool) -> None:
        review, self.shows_all = self.review, is_shown
        assert review is not None
        self.worker.cancel()
        if is_shown:
            self.is_correcting = False
            self.worker.start(_("Reading all outlines"), lambda progress: review.readTogether(), review.showTogether)
        else:
            review.showTogether(None)

    def correct(self, is_correcting: bool) -> None:
        if is_correcting and self.shows_all:
            self.show_all(False)
        self.is_correcting = is_correcting

    def follow_edits(self, *, aim: bool = False) -> None:
        """Compute the numbers and the coloured surface of the outline as it is now."""
        self.list_again()
        if self.review and not self.review.blind and (current := self.current):
            compared = current.comparing()
            title = self.review.list.title(current.shown.item)
            self._viewer.show(REVIEW, title, lambda: (result := compared(), result.comparisons[0]), aim=aim)

    def follow_worker(self) -> None:
        """No case stays in the views after another could not be opened, or after the scene has taken it away."""
        if self.review and self.current is None and self.worker.job is None:
            failure = self.worker.failure
            self.leave()
            self.worker.failure = failure

    # What the ratings say

    def results(self, name: str, worker: Worker, show: Callable[[Sheet], None]) -> None:
        """Hand over the table `name` with all reviewers' ratings as they are now."""
        assert self.review is not None
        run = self.review.run
        run.forget_reviews()

        def finish(tables: Mapping[str, Table]) -> None:
            if name in tables:
                show(_results_sheet(tables[name], run))
            else:
                self.remark = _("There are too few ratings for that, or only one reviewer's.")

        worker.start(_("Reading the ratings"), lambda progress: run.compute_tables(lambda: progress(0, 0)), finish)

    def save_results(self, worker: Worker, opened: Callable[[Path], None]) -> None:
        """Write the tables and the report again, and hand over the report."""
        review = self.review
        assert review is not None

        def work(progress: Progress) -> Path:
            review.save_results(lambda: progress(0, 0))
            return written_report(review.run, review.folder)

        worker.start(_("Writing the report"), work, opened)

    def complete(self, worker: Worker) -> None:
        review = self.review
        assert review is not None

        def finish(folders: list[Path]) -> None:
            names = listed(each.relative_to(review.folder).as_posix() for each in folders)
            self.remark = (
                _("A batch can now take {names}.").format(names=names) if names else _("Nothing is corrected.")
            )

        worker.start(_("Saving"), lambda progress: review.complete_corrections(lambda: progress(0, 0)), finish)

    # What the tab says

    @property
    def numbers(self) -> str:
        """Those of an edited outline, beside those of the method's."""
        current, shown = self.current, self._viewer.shown
        if not (current and shown and shown.owner == REVIEW) or (current.is_original and not self.is_correcting):
            return ""
        now, before = shown.result.rows()[0], current.shown.item.row
        is_waiting = self._viewer.worker.job is not None or self.watch.is_touched
        return " · ".join(
            f"{column.title} {cell_text(before[column.name], column.unit)}"
            + f" → {'…' if is_waiting else cell_text(now[column.name], column.unit)}" * (not current.is_original)
            + f" {column.unit}".rstrip()
            for column in shown.result.headline
        )

    @property
    def message(self) -> tuple[str, bool]:
        """What the reviewer should know, and whether that is a warning."""
        if (review := self.review) is None:
            return self.why_not(), False
        warnings = [in_panel_words(review.remark)]
        if review.isCovered:
            warnings.append(_("A view shows another image, so the outlines are hidden. Click the row to go back."))
        if self.current and self.current.shown.item.cells["stale"]:
            warnings.append(_("This outline has changed since you rated it."))
        if self.current and self.current.is_edited and not self.is_correcting:
            warnings.append(_("This edit is not yet saved as a correction."))
        count = _("{rated} of {all} rated.").format(
            rated=sum(each.is_rated for each in self.items), all=len(self.items)
        )
        if self.filter.kind == UNRATED:
            count = _("{count} left to rate.").format(count=len(self.items))
        sample = _("This is a sample.") * bool(self.settings.worst or self.settings.failed or self.settings.random)
        return " ".join(filter(None, (count, sample, self.remark, *warnings))), any(warnings)

    def _begin(self, row: Mapping[str, object] | None, review: SceneReview) -> None:
        """It goes on with an edit that was not saved, or else with the first row that is not rated."""
        self.review, review.onEdit = review, self.watch.touch
        self._apply_sample()
        self.list_again()
        rows = list(review.list.after(None))
        first = [each for each in rows if each.cells["correction"] == "unsaved"]
        first += [each for each in rows if not each.is_rated] + rows
        review.item = review.list.find(row) if row and not review.blind else next(iter(first), None)
        if self.is_in_sight:
            self.resume()

    def _stay_in_list(self) -> None:
        """Else the next key would rate a row that the list no longer shows. An edit is not left without a question."""
        self.list_again()
        if self.items and self.index is None and self.is_in_sight and not (self.current and self.current.is_edited):
            self.open(self.items[0])

    def _apply_sample(self) -> None:
        assert self.review is not None
        self.review.sample(self.settings.worst, self.settings.failed, self.settings.random)
        self._store.places[_PLACE] = json.dumps(asdict(self.settings))

    def _show(self, row: OpenRow) -> None:
        assert self.review is not None
        self.review.show(row)
        self.follow_edits(aim=True)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        self.remark, self.worker.failure = "", None
        try:
            yield
        except InputError as error:
            self.worker.fail(error)


def _results_sheet(table: Table, run: CohortResult) -> Sheet:
    """A measure goes by its title, and two reviewers name their row."""
    rows = [dict(row) for row in table.stored_rows]
    for row in rows:
        if "measure" in row:
            row["measure"] = run.column(str(row["measure"])).title
        if "reviewer_a" in row:
            row["case"] = f"{row['reviewer_a']}, {row['reviewer_b']}"
    first = ("limit", "sensitivity", "specificity") * any(row.get("limit") for row in rows)
    columns = [column for column in table.columns if not column.name.startswith("reviewer_")]
    return Sheet(Table(sorted(columns, key=lambda column: column.name not in first), rows, table.name, table.title))
