"""On clusters of this computer alone."""

import subprocess
import sys

import pytest

from segment_comparison import InputError, batch
from support import crashes
from support.cohorts import boxes, only, save_batch

distributed = pytest.importorskip("distributed")

LOCAL = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
CLUSTER = f"""
import distributed, sys
cluster = distributed.LocalCluster(processes=False, protocol="tcp", worker_dashboard_address=None, **{LOCAL})
print(cluster.scheduler_address, flush=True)
sys.stdin.readline()
cluster.close()
"""


@pytest.fixture
def cluster_process():
    with subprocess.Popen([sys.executable, "-c", CLUSTER], stdin=-1, stdout=-1, text=True) as process:
        yield process
        process.kill()


def test_a_client_is_an_executor_and_is_left_open(tmp_path, cluster_process):
    manual, auto = save_batch(tmp_path, 3)
    with distributed.Client(cluster_process.stdout.readline().strip(), set_as_default=False) as client:
        assert [row["dice"] for row in batch(manual, auto, executor=client).rows()] == [1, 0.9, 0.8]
        boxes(3).save(auto / "p0.nii.gz")
        assert [row["dice"] for row in batch(manual, auto, executor=client).rows()] == [0.7, 0.9, 0.8]
        assert batch(manual, auto, executor=client.get_executor()).rows()[0]["dice"] == 0.7
    with pytest.raises(InputError, match="Dask scheduler has ended"):
        batch(manual, auto, executor=client)


@pytest.mark.parametrize("end", ["killed", "closed"])
@pytest.mark.parametrize("option", ["scheduler", "executor"])
def test_a_scheduler_that_ends_stops_the_run_which_can_be_resumed(tmp_path, cluster_process, end, option):
    folders, address = save_batch(tmp_path, 30), cluster_process.stdout.readline().strip()

    def progress(done, total):
        if done > total / 3 and cluster_process.poll() is None:
            cluster_process.kill() if end == "killed" else cluster_process.stdin.close()
            cluster_process.wait()

    with distributed.Client(address, set_as_default=False) as client:
        where = {option: address if option == "scheduler" else client}
        with pytest.raises(InputError, match="workers have stopped"):
            batch(*folders, out=tmp_path / "out", report=False, progress=progress, workers=1, **where)
    result = batch(*folders, out=tmp_path / "out", report=False)
    assert 0 < result.resumed_cases < 30
    assert [row["dice"] for row in result.rows()] == [1, 0.9, 0.8, 0.7, 0.6] * 6


def test_an_input_that_crashes_workers_costs_one_row(tmp_path, monkeypatch):
    import dask

    crashes.provoke(monkeypatch, tmp_path)
    for shift, name in enumerate(["zero", "one", "segfault"]):
        boxes(shift).save(tmp_path / f"{name}.nii")
    tests = {"A": {"p": tmp_path / "one.nii"}, "B": {"p": tmp_path / "segfault.nii"}}
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}), distributed.LocalCluster(**LOCAL) as cluster:
        rows = batch({"p": tmp_path / "zero.nii"}, tests, scheduler=cluster.scheduler_address, workers=1).rows()
    assert only(rows, method="A")["dice"] == 0.9
    assert "B: segfault.nii could not be read (a library crashed" in only(rows, status="error")["notes"]
