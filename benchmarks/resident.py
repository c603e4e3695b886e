"""A process's resident memory, in bytes."""

import resource
import sys
from pathlib import Path


def peak_of(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def own(field: str) -> int:
    """A field of /proc/self/status. Unlike getrusage's peak, VmHWM is not inherited from the parent."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))
