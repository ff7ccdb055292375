"""Processes that end together: when they are told to, and when the process that started them is gone.

In Slicer, `sys.executable` is a launcher, and killing it leaves the interpreter behind it running. Nor can a helper
be trusted to end itself, since it may be stuck in a library that holds Python's lock.
"""

import subprocess
import sys
from typing import Any

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE

    _EXTENDED_LIMIT_INFORMATION = 9
    _NO_CRASH_DIALOG, _KILL_ON_JOB_CLOSE = 0x400, 0x2000
    _PROCESS_TERMINATE, _PROCESS_SET_QUOTA = 0x1, 0x100

    class _Limits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION of 64-bit Windows, of which only the flags are set."""

        _fields_ = (("times", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("sizes", ctypes.c_int64 * 15))

    class ProcessGroup:
        """A job object. Windows ends its processes when its handle is closed, as it is at the owner's death."""

        def __init__(self) -> None:
            self.popen_options: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}
            self._job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
            if not self._job:
                raise ctypes.WinError(ctypes.get_last_error())
            limits = _Limits(flags=_NO_CRASH_DIALOG | _KILL_ON_JOB_CLOSE)
            _kernel.SetInformationJobObject(
                self._job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
            )

        def add(self, process_id: int) -> None:
            """The children that it starts from now on belong to the group too."""
            if process := wintypes.HANDLE(_kernel.OpenProcess(_PROCESS_TERMINATE | _PROCESS_SET_QUOTA, 0, process_id)):
                _kernel.AssignProcessToJobObject(self._job, process)
                _kernel.CloseHandle(process)

        def kill(self) -> None:
            _kernel.CloseHandle(self._job)

else:

    class ProcessGroup:
        """Led by a shell that kills the group when its input ends. The terminal's Ctrl-C does not reach it."""

        def __init__(self) -> None:
            self._leader = subprocess.Popen(
                ["/bin/sh", "-c", "read line; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
            )
            self.popen_options: dict[str, Any] = {"process_group": self._leader.pid}

        def add(self, process_id: int) -> None:
            """A process that was started with `popen_options` is in the group already, with all its children."""

        def kill(self) -> None:
            # A line, since a fork of this process would keep the pipe open.
            self._leader.communicate(b"\n")
