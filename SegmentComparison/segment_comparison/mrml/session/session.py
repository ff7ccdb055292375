"""Everything that the panel shows, and when it changes."""

from collections.abc import Callable
from typing import Any

from segment_comparison.inputs.structures.label_map import Member
from segment_comparison.measures.comparison import SIDES
from segment_comparison.mrml.logic import SegmentCompareLogic
from segment_comparison.mrml.session.choices import Store
from segment_comparison.mrml.session.clutter import Clutter
from segment_comparison.mrml.session.cohort import KINDS, Cohort
from segment_comparison.mrml.session.pair import TAB, Pair
from segment_comparison.mrml.session.viewer import Viewer
from segment_comparison.mrml.session.worker import Worker
from segment_comparison.mrml.types import Node

_TURN_S = 0.02
"""How long the main thread gives way to the workers between two rounds of the event loop."""


class Session:
    """Scene events only call `wake`. The owner then calls `poll` until `needs_polling` is false."""

    def __init__(self, logic: SegmentCompareLogic, wake: Callable[[], None] = lambda: None) -> None:
        self.logic, self.scene, self._wake = logic, logic.scene, wake
        self.store = Store(self.scene)
        self.viewer = Viewer(logic, self.store)
        self.pair = Pair(logic, self.store, self.viewer, wake)
        self.cohorts = {kind: Cohort(kind, logic, self.store, self.viewer) for kind in KINDS}
        self.exporter = Worker()
        self._clutter = Clutter(self.scene)
        self._is_on_screen, self._scene_has_changed = False, True
        scene = self.scene
        handlers = {
            scene.NodeAddedEvent: self._on_change,
            scene.NodeRemovedEvent: self._on_change,
            scene.EndBatchProcessEvent: self._on_change,
            scene.StartCloseEvent: self._forget,
            scene.StartSaveEvent: self._show_clutter,
            scene.EndSaveEvent: self._on_change,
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
            self._follow_choices(self.store.choices.signature != signature)

    def choose_input(self, role: str, node: Node | None, segment: Member | None = None) -> None:
        """`role` is reference, test, region or within. A segment of None stands for all."""
        self.pair.choose_input(role, node, segment)
        self._follow_choices(True)

    def set_on_screen(self, is_on_screen: bool) -> None:
        """Other modules get the inputs back as they were."""
        self._is_on_screen = is_on_screen
        self._update_clutter()
        self._on_change()

    def poll(self) -> bool:
        """Whether anything but a job's progress may have changed."""
        if self.scene.IsBatchProcessing():
            return False
        has_changed, self._scene_has_changed = self._scene_has_changed, False
        if has_changed:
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
            if self._is_on_screen:
                self.pair.restore()
            self._update_clutter()
        return has_changed

    def close(self) -> None:
        for tag in self._observers:
            self.scene.RemoveObserver(tag)
        self._forget()

    def _follow_choices(self, shapes_numbers: bool) -> None:
        if shapes_numbers:
            self.pair.worker.cancel()
        self.pair.follow_choices()
        self._update_clutter()
        self._on_change()

    def _update_clutter(self) -> None:
        is_covered = self._is_on_screen and self.store.choices.hide_inputs and self.viewer.shown is not None
        nodes = (
            self.pair.compared_nodes() if self.viewer.owner == TAB else {role: self.store.node(role) for role in SIDES}
        )
        self._clutter.hide([node for role in SIDES if (node := nodes.get(role))] if is_covered else None)

    def _on_change(self, *_event: object) -> None:
        self._scene_has_changed = True
        self._wake()

    def _show_clutter(self, *_event: object) -> None:
        self._clutter.hide(None)

    def _forget(self, *_event: object) -> None:
        self._show_clutter()
        self.exporter.cancel()
        for part in (self.pair, self.viewer, *self.cohorts.values()):
            part.forget()
        self._scene_has_changed = True
