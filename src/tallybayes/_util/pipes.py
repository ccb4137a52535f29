"""The two things about pipes that differ on Windows: waiting for input, and the error when one is closed."""

import errno
import os
import select
import stat
import sys
import time
from contextlib import suppress
from io import IOBase

_POLL_SECONDS = 0.002


def wait_for_input(file: IOBase, seconds: float) -> bool:
    """Wait until a pipe or a terminal has more to read, for at most that long. Return whether it has."""
    if sys.platform == "win32":  # There `select` takes only sockets.
        import _winapi
        import msvcrt

        deadline = time.monotonic() + seconds
        with suppress(OSError):  # A terminal cannot be asked, and nor can a pipe that has ended.
            while time.monotonic() < deadline:
                if _winapi.PeekNamedPipe(msvcrt.get_osfhandle(file.fileno()))[0]:
                    return True
                time.sleep(_POLL_SECONDS)
        return False
    return bool(select.select([file], [], [], seconds)[0])


def is_closed_output(error: Exception) -> bool:
    """Tell whether an error means that the reader of standard output has gone."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)
