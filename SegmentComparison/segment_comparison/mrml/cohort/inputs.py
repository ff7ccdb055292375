"""The arguments of a batch or a study, with a copy in place of every node."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from segment_comparison.api.options import Options
from segment_comparison.api.study import ONLY_CASE
from segment_comparison.errors import InputError
from segment_comparison.geometry.grid import Grid
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.cases import located
from segment_comparison.inputs.files import image_grid
from segment_comparison.mrml.reading.nodes import NodeCopy, is_node
from segment_comparison.mrml.steps import copied, node_reading
from segment_comparison.mrml.types import Node, Scene


class Copier:
    """Reads each node once, on the main thread. The nodes may then be edited or deleted."""

    def __init__(self, scene: Scene, options: Options) -> None:
        if is_node(image := options.get("image")):
            raise InputError(f"The image of a batch or a study cannot be a node: give the file of {_name(image)}.")
        self._scene, self._reading = scene, node_reading(options)
        self._copies: dict[Node, Segmentation] = {}
        given = {name: copied(scene, name, value, None, self._reading) for name, value in options.items()}
        self.options: Any = {
            name: value.in_world() if isinstance(value, NodeCopy) else value for name, value in given.items()
        }

    def batch_inputs(self, reference: Any, test: Any) -> tuple[Any, Any]:
        """One reference node is one case, whose tests are methods. Lists of nodes pair by name, as files do."""
        if is_node(reference):
            if test is None:
                raise InputError(f"There is nothing to compare {_name(reference)} with: give a test node too.")
            methods = test if isinstance(test, Mapping) else _by_name([test] if is_node(test) else test)
            test = {method: {_name(reference): source} for method, source in methods.items()}
            reference = [reference]
        return self._copied(reference), self._copied([test] if is_node(test) else test)

    def study_inputs(self, manifest: Any) -> Any:
        """With one node for each rater, there is one case."""
        raters = _by_name(manifest) if _lists_nodes(manifest) else manifest
        if isinstance(raters, Mapping) and any(map(is_node, raters.values())):
            return self._copied({rater: {ONLY_CASE: source} for rater, source in raters.items()})
        return self._copied(manifest)

    def _copied(self, value: Any) -> Any:
        if _lists_nodes(value):
            value = _by_name(value)
        if isinstance(value, Mapping):
            return {key: self._copied(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._copied(each) for each in value]
        if not is_node(value):
            return value
        if value not in self._copies:
            copy = copied(self._scene, "test", value, None, self._reading).in_world()
            self._copies[value] = replace(copy, grid=copy.grid or self._image_grid)
        return self._copies[value]

    @cached_property
    def _image_grid(self) -> Grid | None:
        return None if self._reading.image is None else image_grid(located(self._reading.image))


def _lists_nodes(value: object) -> bool:
    return isinstance(value, list | tuple) and any(map(is_node, value))


def _by_name(nodes: Sequence[Node]) -> dict[str, Node]:
    if not _lists_nodes(nodes) or not all(map(is_node, nodes)):
        raise InputError("Only nodes have names of their own: give a dict of names to the nodes and files.")
    name, count = Counter(map(_name, nodes)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} of the nodes are called {name}: rename them, or give a dict of names to nodes.")
    return {_name(node): node for node in nodes}


def _name(node: Node) -> str:
    return node.GetName() or node.GetID() or ""
