import os
import subprocess
import sys
from pathlib import Path

import pytest

import segment_comparison


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_damaged_and_oversized_files_of_every_format_are_refused_within_2_gb(tmp_path):
    roots = os.pathsep.join(str(Path(each).parents[1]) for each in (__file__, segment_comparison.__file__))
    environment = {**os.environ, "PYTHONPATH": roots, "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "support.damage", str(tmp_path), "25", "0"]
    ended = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600, check=False)
    assert (ended.returncode, ended.stdout) == (0, ""), ended.stderr
