"""Everything that the panel shows, and when it changes."""

from collections.abc import Callable
from typing import Any

from segment_comparison.inputs.structures.label_map import Member
from segment_comparison.measures.comparison import SIDES
from segment_comparison.mrml.logic import SegmentCompareLogic
from segment_comparison.mrml.session.choices import TAB, Places, Store
from segment_comparison.mrml.session.cohort import KINDS, Cohort
from segment_comparison.mrml.session.inputs import offered_nodes
from segment_comparison.mrml.session.pair import Pair
from segment_comparison.mrml.session.stage import Stage, show_what_was_saved_hidden
from segment_comparison.mrml.session.viewer import Viewer
from segment_comparison.mrml.session.worker import Worker
from segment_comparison.mrml.types import Node

_TURN_S = 0.02
"""How long the main thread gives way to the workers between two rounds of the event loop."""


class Session:
    """Scene events only call `wake`. The owner then calls `poll` until `needs_polling` is false."""

    def __init__(
        self, logic: SegmentCompareLogic, wake: Callable[[], None] = lambda: None, places: Places | None = None
    ) -> None:
        self.logic, self.scene, self._wake = logic, logic.scene, wake
        self.store = Store(self.scene, places)
        self._stage = Stage(logic, self._on_change)
        self.viewer = Viewer(logic, self.store, self._stage)
        self.pair = Pair(logic, self.store, self.viewer, wake)
        self.cohorts = {kind: Cohort(kind, logic, self.store, self.viewer) for kind in KINDS}
        self.exporter = Worker()
        self._scene_has_changed = True
        scene = self.scene
        handlers = {
            scene.NodeAddedEvent: self._on_change,
            scene.NodeRemovedEvent: self._on_change,
            scene.EndBatchProcessEvent: self._on_change,
            scene.StartCloseEvent: self._on_close,
        }
        self._observers = [scene.AddObserver(event, handler) for event, handler in handlers.items()]

    @property
    def workers(self) -> list[Worker]:
        return [self.pair.worker, *(each.worker for each in self.cohorts.values()), self.viewer.worker, self.exporter]

    @property
    def is_working(self) -> bool:
        return any(worker.is_busy for worker in self.workers)

    @property
    def needs_polling(self) -> bool:
        return self.is_working or self._scene_has_changed or self.pair.watch.is_touched

    def choose(self, **changes: Any) -> None:
        changed = {name for name, value in changes.items() if getattr(self.store.choices, name) != value}
        if changed:
            signature = self.store.choices.signature
            self.store.change(**changes)
            self.viewer.follow(changed)
            if "tab" in changed:
                self._show_row_of_tab()
            self._follow_choices(self.store.choices.signature != signature)

    def choose_input(self, role: str, node: Node | None, segment: Member | None = None) -> None:
        """`role` is reference, test, region or within. A segment of None stands for all."""
        self.pair.choose_input(role, node, segment)
        self._follow_choices(True)

    def set_on_screen(self, is_on_screen: bool) -> None:
        """Other modules get the scene back as it was, and without a case from files."""
        self._stage.is_on_screen = is_on_screen
        if not is_on_screen and self.viewer.owner in KINDS:
            self.viewer.clear()
        elif is_on_screen and self.store.choices.tab != TAB:
            self._show_row_of_tab()
        self._arrange()
        self._on_change()

    def poll(self) -> bool:
        """Whether anything but a job's progress may have changed."""
        if self.scene.IsBatchProcessing():
            return False
        has_changed, self._scene_has_changed = self._scene_has_changed, False
        if has_changed:
            show_what_was_saved_hidden(self.scene)
            self.store.renew()
            self.pair.follow_scene()
            for cohort in self.cohorts.values():
                cohort.follow_scene()
        busy = [worker for worker in self.workers if worker.is_busy]
        for worker in busy:
            has_changed |= worker.poll(_TURN_S / len(busy))
        if self.pair.worker.job is None and self.pair.watch.has_settled():
            self.pair.follow_edits()
            has_changed = True
        if has_changed:
            if self._stage.is_on_screen and self.store.choices.tab == TAB:
                self.pair.restore()
            self._arrange()
        return has_changed

    def close(self) -> None:
        for tag in self._observers:
            self.scene.RemoveObserver(tag)
        self.set_on_screen(False)
        self._forget()

    def _show_row_of_tab(self) -> None:
        tab = self.store.choices.tab
        if tab == TAB and self.pair.result is not None:
            self.pair.select(self.store.choices.row, aim=self.viewer.owner != TAB)
        elif tab != TAB and (row := self.cohorts[tab].row) is not None:
            self.cohorts[tab].open_case(row)
        elif self.viewer.owner in KINDS:
            self.viewer.clear()

    def _follow_choices(self, shapes_numbers: bool) -> None:
        if shapes_numbers:
            self.pair.worker.cancel()
        for cohort in self.cohorts.values():
            cohort.worker.failure = None
        self.pair.follow_choices()
        self._arrange()
        self._on_change()

    def _arrange(self) -> None:
        shown, store = self.viewer.shown, self.store
        if shown is None and store.node("surface") is None:
            self._stage.clear()
        elif not self._stage.is_on_screen:
            self._stage.withdraw()
        else:
            is_from_files = shown is not None and shown.is_from_files
            compared = [node for role, node in self.pair.compared_nodes().items() if role in SIDES]
            hidden = offered_nodes(self.scene) if is_from_files else compared if store.choices.hide_inputs else None
            self._stage.arrange(
                hidden, shown.comparison if shown else None, store.node("histogram"), covers_images=is_from_files
            )

    def _on_change(self, *_event: object) -> None:
        self._scene_has_changed = True
        self._wake()

    def _on_close(self, *_event: object) -> None:
        self.viewer.clear()  # Slicer would log an error for each segmentation among the views.
        self._forget()

    def _forget(self) -> None:
        self._stage.clear()
        self.exporter.cancel()
        self.pair.forget()
        self.viewer.forget()
        for cohort in self.cohorts.values():
            cohort.forget()
        self._scene_has_changed = True
