"""How much memory the process may have."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def find_memory_limit() -> int:
    """Return the machine's memory in bytes, or the limit of the container or the process if that is less.

    Windows needs no such figure: it refuses an allocation that it cannot honour, where others kill later.
    """
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if (own := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(own)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)
