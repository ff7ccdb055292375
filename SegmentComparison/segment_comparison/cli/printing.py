"""What a command prints. Its files are written even if nobody reads that."""

import errno
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from segment_comparison.errors import InputError

_NO_READER = (errno.EPIPE, errno.EBADF, errno.EINVAL)  # the last is how Windows reports a closed pipe


def say(text: object, stream: TextIO | None, end: str = "\n") -> None:
    """Print to `stream`, unless it is closed, as it is once `head` or `less` has ended."""
    if stream is None or stream.closed:
        return
    try:
        print(text, end=end, file=stream, flush=True)
    except OSError as error:
        # Python would try again when it exits, and print a traceback.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, stream.fileno())
        os.close(nowhere)
        if error.errno not in _NO_READER:
            raise InputError(f"The printed output cannot be written ({error.strerror}): send it elsewhere.") from None


def as_typed(message: str) -> str:
    """Without the working folder in front of paths. Messages get shared, and it may be named after a patient."""
    with suppress(OSError):
        return re.sub(rf"(?<![^\s('\"]){re.escape(f'{Path.cwd()}{os.sep}')}", "", message)
    return message
