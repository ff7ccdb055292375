import pytest

from segment_comparison import Cancelled, InputError, batch, study
from segment_comparison.outputs.folder import LEDGER, OutputFolder
from support.cohorts import all_files, read_rows, save_batch, source


def run(out, shift=1):
    return batch({"a": source(0)}, {"a": source(shift)}, out=out, report=False)


def test_files_that_no_run_wrote_are_kept(tmp_path):
    own = {name: name.encode() for name in ("summary.csv", "summary (kept 1).csv", "report.html", "statistics.xlsx")}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    assert "now summary (kept 2).csv" in repr(run(tmp_path))
    own["summary (kept 2).csv"] = own.pop("summary.csv")
    assert own.items() <= all_files(tmp_path).items()


def test_a_table_that_was_edited_is_kept_and_an_untouched_one_replaced(tmp_path):
    run(tmp_path)
    (tmp_path / "results.csv").write_text("with remarks")
    run(tmp_path, 2)
    assert [path.read_text() for path in tmp_path.glob("*kept*")] == ["with remarks"]
    assert read_rows(tmp_path / "results.csv")[0]["dice"] == "0.8"


def test_an_earlier_report_stays_for_as_long_as_its_numbers_do(tmp_path):
    run(tmp_path)
    OutputFolder(tmp_path).write("report.html", lambda path: path.write_text("Dice 0.9"))
    run(tmp_path)
    assert (tmp_path / "report.html").exists()
    run(tmp_path, 2)
    assert not (tmp_path / "report.html").exists()


def test_a_folder_copied_without_its_hidden_files_gains_no_duplicates(tmp_path):
    run(tmp_path)
    before = all_files(tmp_path)
    (tmp_path / LEDGER).unlink()
    run(tmp_path)
    assert all_files(tmp_path) == before


def test_a_newer_ledger_is_refused(tmp_path):
    (tmp_path / LEDGER).write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer version"):
        run(tmp_path)


def test_no_file_holds_an_absolute_path(tmp_path):
    manual, auto = save_batch(tmp_path, 3)
    (auto / "p0.nii.gz").write_text("damaged")
    result = study({"A": manual, "B": auto.rename(tmp_path / "Doe^Jane")}, out=tmp_path / "out", report=False)
    assert result.errors()[0]["notes"].startswith("B: p0.nii.gz is ")
    assert not [name for name, content in all_files(tmp_path / "out").items() if tmp_path.name.encode() in content]


def test_computing_the_statistics_can_be_cancelled():
    def cancel():
        raise Cancelled

    result = run(None)
    with pytest.raises(Cancelled):
        result.compute_tables(cancel)
    assert result.tables["summary"].rows()[0]["mean"] == 9 / 11


def test_a_save_that_is_stopped_never_leaves_tables_of_two_runs(tmp_path):
    def cancel_after_the_first_table():
        if read_rows(tmp_path / "results.csv")[0]["dice"] == "0.8":
            raise Cancelled

    run(tmp_path)
    with pytest.raises(Cancelled):
        run(None, 2).save(tmp_path, heartbeat=cancel_after_the_first_table)
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["results.csv"]
