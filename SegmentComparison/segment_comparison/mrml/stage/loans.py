"""The settings of the user's nodes that are changed for our display, and given back."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from vtkmodules.vtkCommonCore import vtkCommand

from segment_comparison.mrml.types import Node, Scene, array_of
from segment_comparison.mrml.writing.outputs import modifying, nodes_of

_CAMERA_PARTS = ("Position", "FocalPoint", "ViewUp", "ParallelScale")


@dataclass(frozen=True)
class Setting:
    """What a node's methods Get<name> and Set<name> read and write."""

    node: Node
    name: str

    def read(self) -> Any:
        return getattr(self.node, f"Get{self.name}")()

    def write(self, value: Any) -> None:
        getattr(self.node, f"Set{self.name}")(None if self._names_deleted_node(value) else value)

    def is_by_hand(self, before: Any, now: Any) -> bool:
        """Whether this change, which the panel did not make, is the user's."""
        return now != before and not self._names_deleted_node(before)

    def _names_deleted_node(self, value: Any) -> bool:
        scene = self.node.GetScene()
        return isinstance(value, str) and (scene is None or scene.GetNodeByID(value) is None)


class _CameraPose(Setting):
    def read(self) -> Any:
        return [Setting(self.node, part).read() for part in _CAMERA_PARTS]

    def write(self, value: Any) -> None:
        for part, each in zip(_CAMERA_PARTS, value, strict=True):
            Setting(self.node, part).write(each)
        self.node.ResetClippingRange()

    def is_by_hand(self, before: Any, now: Any) -> bool:
        return not np.allclose(np.hstack(before), np.hstack(now))  # VTK normalises the upward direction again.


class _SlicePlace(Setting):
    def read(self) -> Any:
        return array_of(self.node.GetSliceToRAS()).ravel().tolist(), self.node.GetXYZOrigin()

    def write(self, value: Any) -> None:
        with modifying(self.node):
            self.node.GetSliceToRAS().DeepCopy(value[0])
            self.node.SetSliceOrigin(*value[1])
            self.node.UpdateMatrices()


class _SliceZoom(Setting):
    """The field of view also follows the size of the window."""

    def read(self) -> Any:
        return self.node.GetFieldOfView(), self.node.GetDimensions()

    def write(self, value: Any) -> None:
        (width_mm, height_mm, depth_mm), pixels = value
        if (now := self.node.GetDimensions()) != pixels:
            width_mm = height_mm * now[0] / now[1]
        self.node.SetFieldOfView(width_mm, height_mm, depth_mm)

    def is_by_hand(self, before: Any, now: Any) -> bool:
        return bool(now[1] == before[1] and now[0][:2] != before[0][:2])


def viewpoints(scene: Scene) -> list[Setting]:
    """Where the slice views and the 3D views look."""
    slices = nodes_of(scene, "vtkMRMLSliceNode")
    return [
        *(_CameraPose(node, "pose") for node in nodes_of(scene, "vtkMRMLCameraNode")),
        *(_SlicePlace(node, "place") for node in slices),
        *(_SliceZoom(node, "zoom") for node in slices),
    ]


@dataclass
class _Loan:
    setting: Setting
    other_value: Any
    """The user's value while the node has the panel's, and the panel's while the node has the user's."""
    last_seen: Any
    observer: int | None
    """None if a change by hand does not end the loan."""


def _swap(loans: Iterable[_Loan]) -> None:
    """The viewpoints come last, since another layout or background can move them."""
    alive = [loan for loan in loans if loan.setting.node.GetScene() is not None]
    alive.sort(key=lambda loan: type(loan.setting) is not Setting)
    for loan, now in [(loan, loan.setting.read()) for loan in alive]:
        loan.setting.write(loan.other_value)
        loan.other_value = now


class Loans:
    """A setting that the user changes by hand is theirs again, and stays as they set it."""

    def __init__(self) -> None:
        self._loans: dict[Setting, _Loan] = {}
        self._held: dict[Setting, Any] = {}
        self.is_writing = False
        self.is_suspended = False

    @contextmanager
    def borrowing(self, settings: Iterable[Setting]) -> Iterator[None]:
        """What the block changes among these settings is borrowed."""
        self.resume()
        before = {setting: setting.read() for setting in settings}
        with self._writing():
            yield
        for setting, value in before.items():
            if setting not in self._loans and (now := setting.read()) != value:
                observer = setting.node.AddObserver(vtkCommand.ModifiedEvent, self._on_modified)
                self._loans[setting] = _Loan(setting, value, now, observer)

    def pledge(self, settings: Iterable[Setting]) -> None:
        """Give these settings back as they are now, whoever changes them meanwhile."""
        self.resume()
        for setting in settings:
            if setting not in self._loans:
                self._loans[setting] = _Loan(setting, setting.read(), None, None)

    def hold(self, values: Mapping[Setting, Any]) -> None:
        """Borrow these settings, and give back those of the last call that are no longer among them."""
        earlier, self._held = self._held, dict(values)
        changed = {each: value for each, value in values.items() if each not in earlier or earlier[each] != value}
        with self.borrowing(changed):
            ended = [loan for setting, loan in self._loans.items() if setting in earlier and setting not in values]
            _swap(ended)
            for loan in ended:
                self._end(loan)
            for setting, value in changed.items():
                setting.write(value)

    def own_value(self, setting: Setting) -> Any:
        """What the setting would be without the panel."""
        loan = self._loans.get(setting)
        return setting.read() if loan is None or self.is_suspended else loan.other_value

    def suspend(self) -> None:
        """Put the user's values back until `resume`."""
        if not self.is_suspended:
            self._swap_all()

    def resume(self) -> None:
        if self.is_suspended:
            self._swap_all()

    def forget_held(self) -> None:
        """Leave the settings of `hold` as they are now."""
        held, self._held = self._held, {}
        for loan in [loan for setting, loan in self._loans.items() if setting in held]:
            self._end(loan)

    def forget(self) -> None:
        """Leave all settings as they are now."""
        self._held = {}
        for loan in list(self._loans.values()):
            self._end(loan)

    def _swap_all(self) -> None:
        self.is_suspended = not self.is_suspended
        with self._writing():
            _swap(self._loans.values())

    def _end(self, loan: _Loan) -> None:
        if loan.observer is not None:
            loan.setting.node.RemoveObserver(loan.observer)
        del self._loans[loan.setting]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self.is_writing = True
        try:
            yield
        finally:
            self.is_writing = False
            for loan in self._loans.values():
                loan.last_seen = loan.setting.read()

    def _on_modified(self, node: Node, _event: object) -> None:
        if self.is_writing:
            return
        for loan in [each for each in self._loans.values() if each.setting.node is node and each.observer is not None]:
            before, loan.last_seen = loan.last_seen, loan.setting.read()
            if loan.setting.is_by_hand(before, loan.last_seen):
                self._end(loan)
