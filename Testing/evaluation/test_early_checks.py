import pytest

from segment_comparison import InputError, batch
from segment_comparison.evaluation import read_case
from support.cohorts import boxes, only

CASES = 12
NAMES = ["Liver", "Spleen"]


@pytest.fixture
def reads(monkeypatch):
    paths, read = [], read_case.read_segmentation
    monkeypatch.setattr(read_case, "read_segmentation", lambda *given: paths.append(given[0]) or read(*given))
    return paths


def saved(folder, names, layout="p{}.seg.nrrd"):
    """Only the last case has a third structure."""
    for number in range(CASES):
        is_last = number == CASES - 1
        own = names and [*names, *[f"{names[0]} cyst"] * is_last]
        if "/" in layout:
            for name in own:
                boxes(0).save(folder / layout.format(number, name))
        else:
            boxes(0, 0, 0 if is_last else None, names=own).save(folder / layout.format(number))
    return folder


@pytest.mark.parametrize(
    ("layout", "names", "options", "message"),
    [
        ("p{}.seg.nrrd", ["Leber", "Milz"], {}, "No structure has the same name.*Milz"),
        ("p{}/{}.nii", ["Leber", "Milz"], {}, "No structure has the same name.*Milz"),
        ("p{}.seg.nrrd", NAMES, {"segments": "Livr"}, "'Livr'.*Liver cyst"),
        ("p{}.nii", None, {"segments": "Livr", "labels": dict(enumerate(NAMES, 1))}, "'Livr'"),
        ("p{}.seg.nrrd", NAMES, {"tolerance": {"Livr": 1}}, "'Livr'"),
    ],
)
def test_a_mismatch_stops_the_run_at_its_first_case(tmp_path, reads, layout, names, options, message):
    with pytest.raises(InputError, match=message):
        batch(saved(tmp_path / "a", NAMES), saved(tmp_path / "b", names, layout), workers=1, **options)
    assert len(reads) <= 4


@pytest.mark.parametrize(
    ("layout", "names", "wanted", "labels"),
    [("p{}.seg.nrrd", NAMES, "Liver cyst", None), ("p{}.nii", None, "3", None), ("p{}.nii", None, "Cyst", {3: "Cyst"})],
)
def test_a_structure_that_only_the_last_case_has_is_no_mistake(tmp_path, reads, layout, names, wanted, labels):
    folders = (saved(tmp_path / side, names, layout) for side in "ab")
    result = batch(*folders, workers=1, segments=wanted, tolerance={wanted: 1}, labels=labels)
    assert only(result.rows(), status="ok")["case"] == f"p{CASES - 1}"
    assert len(reads) == 2 * CASES


@pytest.mark.parametrize(
    ("layout", "names", "options", "words"),
    [
        ("p{}.nii", [None, None], {"segments": 3}, "segment 3"),
        ("p{}.seg.nrrd", [NAMES, ["Liver", "Splen"]], {}, "Splen"),
    ],
)
def test_a_doubt_is_a_warning_after_five_cases(tmp_path, caplog, layout, names, options, words):
    batch(*(saved(tmp_path / side, own, layout) for side, own in zip("ab", names, strict=True)), workers=1, **options)
    (message,) = caplog.messages
    assert message.startswith("After 5 of 12 cases")
    assert words in message


def test_a_folder_that_is_mistyped_in_a_manifest_is_refused_before_reading(tmp_path, reads):
    paths = sorted(saved(tmp_path, NAMES).iterdir())
    rows = [{"case": path.name, "reference": path, "A": path, "B": tmp_path / "typo" / path.name} for path in paths]
    with pytest.raises(InputError, match=r"None of the 12 inputs of B.*typo"):
        batch(rows)
    assert not reads
