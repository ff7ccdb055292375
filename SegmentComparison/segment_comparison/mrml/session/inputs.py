"""The nodes and segments that the selectors offer, and which are chosen until the user chooses."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from segment_comparison.errors import InputError
from segment_comparison.inputs.pairing import Entry, MappingNeededError, describe, match, survey
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.structures.label_map import HandMadePair, Member
from segment_comparison.mrml.reading.nodes import INPUT_NODE_TYPES, copy_for
from segment_comparison.mrml.session.translation import _
from segment_comparison.mrml.types import Node, Scene
from segment_comparison.mrml.writing.layout import nodes_of
from segment_comparison.mrml.writing.outputs import OUTPUT_ATTRIBUTE
from segment_comparison.mrml.writing.segmentations import SEGMENTATION
from segment_comparison.names import name_words

_SCALAR_VOLUME = "vtkMRMLScalarVolumeNode"
_REFERENCE_WORDS = {"reference", "ref", "gt", "truth", "manual", "expert"}
_TEST_WORDS = {"test", "pred", "prediction", "auto", "automatic", "ai"}


def offered_nodes(scene: Scene, types: Sequence[str] = INPUT_NODE_TYPES) -> list[Node]:
    nodes = dict.fromkeys(node for name in types for node in nodes_of(scene, name) if node.GetClassName() == name)
    return [node for node in nodes if not node.GetHideFromEditors() and not node.GetAttribute(OUTPUT_ATTRIBUTE)]


def node_titles(nodes: Sequence[Node]) -> list[str]:
    """Their names, with their kinds where two have the same name."""
    counts = Counter(node.GetName() for node in nodes)
    return [node.GetName() + (f" ({node.GetTypeDisplayName()})" * (counts[node.GetName()] > 1)) for node in nodes]


def default_inputs(scene: Scene) -> tuple[Node | None, Node | None, str | None, str | None]:
    """A reference, a test and their segments. Scalar volumes are left out, since most are grey images."""
    nodes = [node for node in offered_nodes(scene) if node.GetClassName() != _SCALAR_VOLUME]
    if len(nodes) > 1:
        reference = max(nodes, key=_reference_score)
        return reference, min((node for node in nodes if node is not reference), key=_reference_score), None, None
    if nodes and nodes[0].IsA(SEGMENTATION) and len(ids := nodes[0].GetSegmentation().GetSegmentIDs()) > 1:
        return nodes[0], nodes[0], ids[0], ids[1]
    return next(iter(nodes), None), None, None, None


class SegmentLists:
    """The segments of nodes. A volume has to be read for that, so its list is kept until it changes."""

    def __init__(self) -> None:
        self._of_volumes: dict[str, tuple[object, dict[Member, str] | str]] = {}

    def titles(self, node: Node | None, reading: ReadOptions) -> dict[Member, str]:
        """By ID or label value; empty for a model or an ROI. Raises `InputError` if a volume holds no labels."""
        if node is not None and node.IsA(SEGMENTATION):
            held = node.GetSegmentation()
            return {each: held.GetSegment(each).GetName() or each for each in held.GetSegmentIDs()}
        if node is None or not node.IsA(_SCALAR_VOLUME):
            return {}
        image, display = node.GetImageData(), node.GetDisplayNode()
        state = image and image.GetMTime(), display and display.GetColorNodeID(), reading
        if self._of_volumes.get(node.GetID(), (None,))[0] != state:
            self._of_volumes[node.GetID()] = state, _labels_or_refusal(node, reading)
        if isinstance(found := self._of_volumes[node.GetID()][1], str):
            raise InputError(found)
        return found


def _labels_or_refusal(volume: Node, reading: ReadOptions) -> dict[Member, str] | str:
    try:
        segments = copy_for("reference", volume, None, reading).local.segments
    except InputError as error:
        return str(error)
    return {1 if each.label is None else each.label: segment_title(each.title) for each in segments}


def segment_title(name: object) -> str:
    return _("Label {value}").format(value=name) if str(name).isdigit() else str(name)


def pairs_to_edit(
    reference: Node, test: Node, reading: ReadOptions, by_hand: Sequence[HandMadePair]
) -> list[HandMadePair]:
    """The pairs made by hand, and a proposal for the other segments."""
    proposed = _proposed_pairs(reference, test, reading)
    tests = [test for _reference, test in proposed if test is not None]
    kept = {own: partner for own, partner in by_hand if partner is None or partner in tests}
    return completed_pairs([(own, kept.get(own, partner)) for own, partner in proposed if own is not None], tests)


def _proposed_pairs(reference: Node, test: Node, reading: ReadOptions) -> list[HandMadePair]:
    """Every segment of both nodes once: paired by name where that is possible, and else in their order."""
    first, second = (describe(copy_for("reference", node, None, reading).local) for node in (reference, test))
    left, right = _members(first.entries), _members(second.entries)
    try:
        matches = match(first, second, survey([[first], [second]]))
    except MappingNeededError:
        return list(zip_longest(left, right))
    partners = {each.reference[0]: each.test[0] for each in matches if each.reference and each.test}
    return completed_pairs([(own, right[partners[n]] if n in partners else None) for n, own in enumerate(left)], right)


def completed_pairs(pairs: Sequence[HandMadePair], tests: Sequence[Member | None]) -> list[HandMadePair]:
    """With the test segments that are left over, which must not find a partner by name."""
    used = {test for _reference, test in pairs}
    return [*pairs, *((None, test) for test in tests if test not in used)]


def _members(entries: Sequence[Entry]) -> list[Member]:
    """Names and label values, which fit other cases too. An ID stands in for a name that occurs twice."""
    plain = [entry.handle for entry in entries]
    counts = Counter(plain)
    return [entry.id if counts[own] > 1 and entry.id else own for entry, own in zip(entries, plain, strict=True)]


def _reference_score(node: Node) -> int:
    words = set(name_words(node.GetName()))
    return bool(words & _REFERENCE_WORDS) - bool(words & _TEST_WORDS)
