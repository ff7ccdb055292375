"""The nodes and segments that the selectors offer, and which are chosen until the user chooses."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from segment_comparison.errors import InputError
from segment_comparison.geometry.segmentation import Segmentation
from segment_comparison.inputs.pairing import Entry, describe, match, survey
from segment_comparison.inputs.proposal import overlapping_segments
from segment_comparison.inputs.read_options import ReadOptions
from segment_comparison.inputs.structures.label_map import MISSED, HandMadePair, Member
from segment_comparison.inputs.structures.listing import IGNORE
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
    proposed = _proposed_pairs(*(copy_for("reference", node, None, reading).in_world() for node in (reference, test)))
    tests = segments_among(test for _reference, test in proposed)
    kept = {own: partner for own, partner in by_hand if partner in (None, MISSED, *tests)}
    taken = set(segments_among(partner for own, partner in kept.items() if own not in (None, MISSED)))
    pairs = [
        (own, kept.get(own, None if partner in taken else partner))
        for own, partner in proposed
        if own not in (None, MISSED)
    ]
    return completed_pairs(pairs, tests, has_extras(by_hand or proposed))


def _proposed_pairs(reference: Segmentation, test: Segmentation) -> list[HandMadePair]:
    """Every segment of both once: paired as a comparison pairs them, and the rest by their overlap."""
    reference, test = (
        replace(each, segments=tuple(segment for segment in each.segments if segment.name != IGNORE))
        for each in (reference, test)
    )
    first, second = describe(reference), describe(test)
    left, right = _members(first.entries), _members(second.entries)
    try:
        matches = [each for each in match(first, second, survey([[first], [second]])) if not each.unpaired]
        is_refused = False
    except InputError:
        matches, is_refused = [], True
    partners = {each.reference[0]: each.test[0] for each in matches if each.reference and each.test}
    own = [n for n in range(len(left)) if n not in partners]
    partners |= overlapping_segments(reference, test, own, set(range(len(right))) - set(partners.values()))
    missed = {each.reference[0] for each in matches if each.reference}
    if is_refused and len(partners) == len(right):  # no test segment is left that could be their partner
        missed = set(own)
    pairs = [
        (each, right[partners[n]] if n in partners else MISSED if n in missed else None) for n, each in enumerate(left)
    ]
    extras = {each.test[0] for each in matches if each.test} - set(partners.values())
    return completed_pairs(pairs, right, bool(extras))


def completed_pairs(pairs: Sequence[HandMadePair], tests: Sequence[Member], are_extra: bool) -> list[HandMadePair]:
    """With the test segments that are left over, which are scored as extra or else not at all."""
    used = {test for _reference, test in pairs}
    return [*pairs, *((MISSED if are_extra else None, test) for test in tests if test not in used)]


def has_extras(pairs: Sequence[HandMadePair]) -> bool:
    return any(reference == MISSED for reference, _test in pairs)


def segments_among(members: Iterable[Member | None]) -> list[Member]:
    """One side of the pairs, without what stands for no segment."""
    return list(dict.fromkeys(each for each in members if each is not None and each != MISSED))


def _members(entries: Sequence[Entry]) -> list[Member]:
    """Names and label values, which fit other cases too. An ID stands in for a name that occurs twice."""
    plain = [entry.handle for entry in entries]
    counts = Counter(plain)
    return [
        entry.id if (counts[own] > 1 or own == MISSED) and entry.id else own
        for entry, own in zip(entries, plain, strict=True)
    ]


def _reference_score(node: Node) -> int:
    words = set(name_words(node.GetName()))
    return bool(words & _REFERENCE_WORDS) - bool(words & _TEST_WORDS)
