"""Runs desktop_checks.py in the application that SLICER_EXECUTABLE names."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.cmake_list import MODULE_FOLDER

EXECUTABLE = os.environ.get("SLICER_EXECUTABLE")


@pytest.mark.skipif(not EXECUTABLE, reason="the widget's tests need desktop Slicer: set SLICER_EXECUTABLE")
def test_the_widgets(tmp_path):
    report = tmp_path / "report.txt"
    command = [EXECUTABLE, "--no-splash", "--disable-settings", "--additional-module-paths", str(MODULE_FOLDER)]
    command += ["--python-script", str(Path(__file__).with_name("desktop_checks.py"))]
    if sys.platform == "linux" and not os.environ.get("DISPLAY") and shutil.which("xvfb-run"):
        command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24", "timeout", "580", *command]
    environment = {**os.environ, "CHECKS_REPORT": str(report)}
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", timeout=600)
    text = report.read_text("utf-8") if report.exists() else ""
    assert text.endswith("OK\n"), f"{text}\n{ran.stdout}\n{ran.stderr}"
    assert ran.returncode == 0, ran.stderr
