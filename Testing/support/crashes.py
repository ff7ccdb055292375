"""Crashes and endless work inside whichever process reads or compares a chosen input.

`provoke` reaches new processes through a `sitecustomize` module, so the product needs no hook for it.
"""

import ctypes
import faulthandler
import os
import sys
from pathlib import Path

import segment_comparison

FOLDERS = [str(Path(segment_comparison.__file__).parents[1]), str(Path(__file__).parents[1])]


def provoke(monkeypatch, folder):
    """In processes started from now on, an input with `segfault`, `abort`, `oom` or `stuck` in its name does that.

    With `late`, it is read, and crashes when it is compared.
    """
    (folder / "site").mkdir()
    (folder / "site" / "sitecustomize.py").write_text("from support.crashes import install\ninstall()\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder / "site"), *FOLDERS]))


def install():
    from segment_comparison.evaluation import read_case
    from segment_comparison.measures.aligned import Aligned

    read, compare = read_case.read_segmentation, Aligned.compare

    def reading(source, *others):
        name = source.name if isinstance(source, Path) else ""
        if "segfault" in name:
            faulthandler._sigsegv()
        if "abort" in name:
            faulthandler._sigabrt()
        if "oom" in name:
            os.kill(os.getpid(), 9)
        if "stuck" in name:
            _hold_pythons_lock(source.with_name(f"{source.name}.port"))
        return read(source, *others)

    def comparing(case, reference, test, *others):
        if reference is not test and "late" in reference.source + test.source:
            faulthandler._sigsegv()
        return compare(case, reference, test, *others)

    read_case.read_segmentation, Aligned.compare = reading, comparing


def _hold_pythons_lock(port_file):
    """The test listens on that port, and sees the connection end when this process does."""
    import socket

    with socket.create_connection(("127.0.0.1", int(port_file.read_text()))):
        if sys.platform == "win32":
            ctypes.PyDLL("kernel32").Sleep(120_000)
        else:
            ctypes.PyDLL(None).sleep(120)
