"""A crash in a library costs one row, and a run that was stopped leaves nothing running."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from math import nan

import numpy as np
import pytest
from PIL import Image

from segment_comparison import Cancelled, InputError, batch
from segment_comparison.evaluation import read_case
from segment_comparison.evaluation import workers as helper
from segment_comparison.evaluation.runner import needs_native_code
from segment_comparison.inputs.cases import CaseInput
from segment_comparison.measures.aligned import Aligned
from support import crashes, meshes
from support.cohorts import boxes, only, read_rows, save_batch, source

PATIENCE_S = 60
LAUNCHER = "import subprocess, sys; print('Starting', flush=True); sys.exit(subprocess.call(sys.argv[1:]))"


@pytest.fixture(autouse=True)
def crashing(monkeypatch, tmp_path):
    crashes.provoke(monkeypatch, tmp_path)


def saved(folder, name, shift):
    """A slice of the box as a picture, which a compiled library decodes."""
    Image.fromarray(255 * boxes(shift).array[:, :, 2]).save(folder / f"{name}.png")
    return folder / f"{name}.png"


def manifest(folder, header, rows):
    (folder / "cases.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return folder / "cases.csv"


def command(*words):
    """In a process of its own, which would itself crash on these inputs."""
    ended = subprocess.run(
        [sys.executable, "-m", "segment_comparison", *map(str, words)], capture_output=True, errors="replace"
    )
    assert (ended.returncode, "Traceback" in ended.stderr) == (1, False), ended.stderr


@pytest.mark.parametrize(("crash", "workers"), [("segfault", 1), ("abort", 3), ("oom", 1), ("late", 1), ("late", 3)])
def test_a_crash_costs_one_row_of_a_batch_and_again_on_resuming(tmp_path, crash, workers):
    zero, one, two, bad = (saved(tmp_path, name, shift) for shift, name in enumerate(["zero", "one", "two", crash]))
    cases = manifest(tmp_path, "case,reference,A,B,C", [("p", zero, one, bad, two), ("q", zero, two, one, zero)])
    # The report reads the worst cases again.
    for report in (["--no-report"], []) if crash == "segfault" else (["--no-report"],):
        command("batch", cases, "--out", tmp_path / "out", "--workers", workers, *report)
        rows = read_rows(tmp_path / "out" / "results.csv")
        assert [float(row["dice"]) for row in rows] == pytest.approx([0.9, nan, 0.8, 0.8, 0.9, 1], nan_ok=True)
        failed = only(rows, status="error")
        assert "crashed" in failed["notes"] and str(tmp_path) not in failed["notes"]
        assert crash == "late" or f"B: {crash}.png" in failed["notes"]


def test_a_crash_costs_a_study_only_that_raters_rows(tmp_path):
    names = ["a", "b", "c", "segfault"]
    outlines = [("p", name, saved(tmp_path, name, shift)) for shift, name in enumerate(names)]
    command("study", manifest(tmp_path, "case,rater,path", outlines), "--out", tmp_path / "out", "--no-report")
    rows = read_rows(tmp_path / "out" / "comparisons.csv")
    assert [row["dice"] for row in rows] == ["0.9", "0.8", "nan", "0.9", "nan", "nan"]
    # The majority of two boxes is what they share: 9, 8 and 9 rows, of which the third box has 8 each time.
    rows = read_rows(tmp_path / "out" / "consensus.csv")
    assert [float(row["dice"]) for row in rows] == pytest.approx([16 / 19, 16 / 18, 16 / 19, nan], nan_ok=True)


def test_an_input_that_crashed_is_not_read_when_its_case_is_opened(tmp_path, monkeypatch):
    zero, one, bad = (saved(tmp_path, name, shift) for shift, name in enumerate(["zero", "one", "abort"]))
    result = batch({"p": zero}, {"A": {"p": one}, "B": {"p": bad}})
    reads, read = [], read_case.read_segmentation
    monkeypatch.setattr(read_case, "read_segmentation", lambda *given: reads.append(given[0]) or read(*given))
    assert result.recompute(only(result.rows(), method="A")).rows()[0]["dice"] == 0.9
    with pytest.raises(InputError, match=r"abort\.png could not be read"):
        result.recompute(only(result.rows(), method="B"))
    assert bad not in reads


def test_an_input_that_no_grid_has_memory_for_costs_only_its_row(monkeypatch):
    def align(inputs, *further):
        if any("(B)" in each.source for each in inputs):
            raise MemoryError
        return Aligned(inputs, *further)

    monkeypatch.setattr(read_case, "Aligned", align)
    shown = []
    result = batch(
        {"p": source(0)},
        {"A": {"p": source(1)}, "B": {"p": source(2).transformed(np.diag([1, 1, 1.1, 1]))}},
        align="physical",
        progress=lambda *now: shown.append(now),
    )
    assert [(row["status"], row["dice"] == 0.9) for row in result.rows()] == [("ok", True), ("error", False)]
    assert shown == sorted(shown) and all(done <= total for done, total in shown)


def test_small_batches_of_nifti_nrrd_and_arrays_start_no_process(tmp_path, monkeypatch):
    monkeypatch.setattr(helper.Helper, "run", lambda *_: pytest.fail("A helper was used."))
    for name in ("a.nii.gz", "b.seg.nrrd", "organs/Label 1.nii"):
        boxes(1).save(tmp_path / name)
    tests = {"a": tmp_path / "a.nii.gz", "b": tmp_path / "b.seg.nrrd", "c": source(1)}
    assert [row["dice"] for row in batch(dict.fromkeys(tests, source(0)), tests, workers=1).rows()] == [0.9] * 3
    assert not needs_native_code(CaseInput("p", "A", tmp_path / "organs"))
    assert not needs_native_code(CaseInput("p", "A", boxes(0).array))


@pytest.mark.parametrize("name", ["a.stl", "a.vtp", "a.seg.vtm", "a.png", "a.dcm", "1.2.840"])
def test_other_files_count_as_native_code_and_so_do_their_folders(tmp_path, name):
    (tmp_path / "p").mkdir()
    (tmp_path / "p" / name).write_text("unread")
    assert all(needs_native_code(CaseInput("p", "A", path)) for path in (tmp_path / "p" / name, tmp_path / "p"))


def test_a_mesh_in_memory_counts_as_native_code():
    assert needs_native_code(CaseInput("p", "A", meshes.model(meshes.box(0, 10))))


def test_no_thread_outlives_a_stopped_run_or_begins_another_file(tmp_path, monkeypatch):
    began, cancelled, reads, read = threading.Event(), threading.Event(), [], read_case.read_segmentation
    monkeypatch.setattr(helper.Helper, "kill", lambda _: cancelled.set())

    def reading(*given):
        began.set()
        cancelled.wait(PATIENCE_S)
        reads.append(read(*given))
        return reads[-1]

    def cancel(done, total):
        if began.is_set():
            raise Cancelled

    monkeypatch.setattr(read_case, "read_segmentation", reading)
    before = set(threading.enumerate())
    with pytest.raises(Cancelled):
        batch(*save_batch(tmp_path, 4), workers=1, progress=cancel)
    assert len(reads) == 1 and set(threading.enumerate()) <= before


def test_a_helper_that_cannot_start_again_after_a_crash_hands_no_task_to_its_caller(monkeypatch, tmp_path):
    with closing(helper.Helper()) as process:
        with pytest.raises(ChildProcessError, match="crashed"):
            process.run(partial(os._exit, 1))
        monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
        with pytest.raises(ChildProcessError, match="could be started"):
            process.run(os.getpid)


def test_an_executor_that_is_shut_down_is_a_clear_error():
    with ThreadPoolExecutor() as executor:
        pass
    with pytest.raises(InputError, match="workers have stopped"):
        batch({"p": source(0)}, {"p": source(1)}, executor=executor)


CALLER = f"""
import subprocess, sys, threading
import segment_comparison

class ThroughLauncher(subprocess.Popen):
    def __init__(self, command, **options):
        is_helper = command[0] == sys.executable
        super().__init__([sys.executable, "-c", {LAUNCHER!r}, *command] if is_helper else command, **options)

def progress(done, total):
    if cancelled.is_set():
        raise segment_comparison.Cancelled

subprocess.Popen, cancelled = ThroughLauncher, threading.Event()
threading.Thread(target=lambda: (sys.stdin.readline(), cancelled.set()), daemon=True).start()
try:
    segment_comparison.batch({{"p": sys.argv[1]}}, {{"p": sys.argv[2]}}, progress=progress, workers=1)
except segment_comparison.Cancelled:
    print("cancelled", flush=True)
    sys.stdin.readline()
"""


@pytest.mark.parametrize("end", ["cancel", "kill"])
def test_the_interpreter_behind_a_launcher_ends_with_the_run(tmp_path, end):
    """As Slicer's does, this launcher starts Python as its child. That is stuck in a library when the run ends."""
    inputs = [os.fspath(saved(tmp_path, name, 0)) for name in ("zero", "stuck")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        (tmp_path / "stuck.png.port").write_text(str(server.getsockname()[1]))
        with subprocess.Popen([sys.executable, "-c", CALLER, *inputs], **pipes) as caller, server.accept()[0] as line:
            if end == "cancel":
                print(file=caller.stdin, flush=True)
                assert caller.stdout.readline() == "cancelled\n"
            else:
                caller.kill()
            line.settimeout(PATIENCE_S)
            with suppress(ConnectionResetError):
                assert line.recv(1) == b""
