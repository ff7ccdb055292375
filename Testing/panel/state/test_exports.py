"""The panel's files name their inputs, say when they are out of date, and replace nothing of the user's."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("slicer")

from segment_comparison.panel.state import session as exports
from segment_comparison.panel.state.session import Session
from segment_comparison.samples import Labelmap
from support import nodes
from support.saved_scenes import xml_of
from support.sessions import compared, settle, shifted_boxes

SAVED_BY_0_1_0 = Path(__file__).parent / "data" / "panel-0.1.0.mrb"
"""With the panel open on `shifted_boxes`, a tolerance of 1, and batch folders under /data/Doe_Jane."""


def exported(session, file_name, path):
    session.pair.check_for_edits()
    (export,) = [
        each for each in (*exports.pair_exports(session), *exports.view_exports(session)) if each.file_name == file_name
    ]
    exports.start_export(session, export, str(path))
    failure = settle(session).exporter.failure
    return failure.message if failure else ""


def row_in(text, delimiter=","):
    (row,) = csv.DictReader(io.StringIO(text), delimiter=delimiter)
    return row


def text_of(session, kind, folder):
    if kind == "clipboard":
        session.pair.check_for_edits()
        return exports.clipboard_text(session.pair.sheet, session.pair.origin)
    path = folder / kind.replace(".png", ".svg")
    path.unlink(missing_ok=True)
    assert exported(session, kind, path) == ""
    if kind == "comparison.xlsx":
        return repr(list(pytest.importorskip("openpyxl").load_workbook(path)["results"].values))
    return path.read_text("utf-8")


@pytest.mark.parametrize(
    "kind", ["clipboard", "comparison.csv", "comparison.xlsx", "report.html", "map.png", "histogram.png"]
)
def test_every_export_names_its_inputs_and_says_when_it_is_out_of_date(session, scene, tmp_path, kind):
    for package in {"xlsx": ["openpyxl"], "html": ["matplotlib", "jinja2"], ".png": ["matplotlib"]}.get(kind[-4:], []):
        pytest.importorskip(package)
    reference, test = shifted_boxes(scene)
    reference.SetName("Manual-Anna")
    test.SetName("Auto-v7")
    compared(session)
    text = text_of(session, kind, tmp_path)
    assert ["Manual-Anna" in text, "Auto-v7" in text, "Out of date" in text] == [True, True, False]
    session.choose(tolerance="1")
    assert "Out of date: the inputs or options" in text_of(session, kind, tmp_path)
    session.choose(tolerance="2")
    nodes.put_under(test, nodes.shift(1))  # The export does not wait for the panel to notice.
    assert "Out of date: an input has been edited" in text_of(session, kind, tmp_path)


def test_an_out_of_date_table_stays_a_plain_table(session, scene, tmp_path):
    reference, _ = shifted_boxes(scene)
    reference.SetName('=a, "b"')
    compared(session)
    session.choose_input("test", nodes.volume(scene, nodes.A, name="another"))
    row = row_in(text_of(session, "comparison.csv", tmp_path))
    assert list(row)[-3:] == ["out_of_date", "reference_input", "test_input"]
    assert (float(row["tanimoto"]), row["reference_input"], row["test_input"]) == (2 / 3, '\'=a, "b"', "auto")


def test_the_logics_result_says_when_its_nodes_have_changed(logic, scene, tmp_path):
    reference, test = shifted_boxes(scene)
    result = logic.compare(reference, test)
    for name, is_moved in (("before.csv", False), ("after.csv", True)):
        if is_moved:
            nodes.put_under(test, nodes.shift(1))
        for table in (result, result.lesions()):
            table.save_csv(tmp_path / name)
            row = row_in((tmp_path / name).read_text("utf-8"))
            assert (row["reference_input"], row["test_input"], "out_of_date" in row) == ("manual", "auto", is_moved)
            (tmp_path / name).unlink()


@pytest.mark.parametrize("is_flat", [False, True])
def test_the_saved_map_has_the_colour_range_of_the_panel(session, scene, tmp_path, is_flat):
    """No distance exceeds 2 mm, so with colours that end at 200 mm the whole map is pale."""
    image = pytest.importorskip("matplotlib.image")
    for name, array in (("manual", nodes.A), ("auto", nodes.S)):
        nodes.volume(scene, array[:, 8][None] if is_flat else array, name=name)
    compared(session)
    strongest = []
    for limit_mm in (0, 200):
        session.choose(colour_limit_mm=limit_mm)
        path = tmp_path / f"{limit_mm}.png"
        assert exported(settle(session), "map.png", path) == ""
        above_the_bar = (pixels := image.imread(path)[..., :3])[: len(pixels) // 2]
        strongest.append(np.ptp(above_the_bar, axis=2).max())
    assert strongest[0] > 0.35 > 0.2 > strongest[1]


def test_an_export_does_not_replace_an_inputs_file(session, scene, tmp_path):
    path = Path(Labelmap(nodes.A, (1, 1, 1)).save(tmp_path / "manual.nrrd"))
    reference, _ = shifted_boxes(scene)
    reference.AddDefaultStorageNode(str(path))
    content = path.read_bytes()
    compared(session)
    assert "manual.nrrd" in exported(session, "comparison.csv", path)
    assert path.read_bytes() == content


def test_an_export_replaces_an_earlier_result_but_not_the_users_own_file(session, scene, tmp_path):
    shifted_boxes(scene)
    compared(session)
    path = tmp_path / "table.csv"
    for tolerance in ("2", "1", "2"):
        session.choose(tolerance=tolerance)
        assert exported(session, "comparison.csv", path) == ""
    path.write_text("patient,age\n1,70\n")
    assert "would be overwritten" in exported(session, "comparison.csv", path)
    assert path.read_text() == "patient,age\n1,70\n"


def test_a_scene_of_the_first_release_shows_its_inputs_again_and_exports(logic, scene, tmp_path):
    assert scene.ReadFromMRB(str(SAVED_BY_0_1_0), True)
    reference, session = scene.GetFirstNodeByName("manual"), Session(logic)
    assert not reference.GetDisplayVisibility()
    settle(session)
    assert reference.GetDisplayVisibility()
    assert (session.store.choices.value("tolerance"), session.store.choices.batch_folders) == (
        "1",
        ("/data/Doe_Jane/a",),
    )
    row = row_in(text_of(session, "comparison.csv", tmp_path))
    assert (float(row["tanimoto"]), row["reference_input"], row["test_input"]) == (2 / 3, "manual", "auto")
    assert "out_of_date" not in row
    assert [word for word in ("Doe_Jane", "Former") if word in xml_of(scene)] == []
    session.set_on_screen(True)
    assert settle(session).viewer.shown.map is not None
    session.close()
