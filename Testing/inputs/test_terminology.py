import pytest

from segment_comparison.inputs.formats.metadata import code_from_slicer_entry

ANATOMY = "list~SCT^123037004^Anatomical Structure"


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        (f"{ANATOMY}~SCT^10200004^Liver~^^~regions~^^~^^", "SCT:10200004"),
        (f"{ANATOMY}~SRT^T-62000^Liver~^^~regions~^^~^^", "SCT:10200004"),
        (f"{ANATOMY}~SCT^39607008^Lung~SCT^7771000^Left~regions~^^~^^", "SCT:39607008+SCT:7771000"),
        ("list~SCT^49755003^Altered~SCT^4147007^Mass~^^~regions~SCT^10200004^Liver~^^", "SCT:4147007+SCT:10200004"),
        ("list~SCT^85756007^Tissue~SCT^85756007^Tissue~^^~regions~^^~^^", None),
        (f"{ANATOMY}~SRT^T-D0050^Tissue~^^", None),
        ("~^^~^^~^^~~^^~^^", None),
        ("", None),
    ],
)
def test_only_specific_entries_give_a_code(entry, code):
    assert code_from_slicer_entry(entry) == code
