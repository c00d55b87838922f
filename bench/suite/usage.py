"""What a process uses of the machine, as Linux accounts for it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Process

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


@contextmanager
def pinned(cores: Iterable[int]) -> Iterator[None]:
    """Processes that are started inside stay on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def cpu_microseconds(*processes: Process) -> float:
    """User and kernel time of all their threads. schedstat counts nanoseconds, where stat counts ticks."""
    threads = (thread for process in processes for thread in (_proc(process) / "task").iterdir())
    return sum(int((thread / "schedstat").read_text().partition(" ")[0]) for thread in threads) / 1000


def resident_mib(process: Process) -> float:
    return _status_mib(process, "VmRSS")


def peak_mib(process: Process) -> float:
    """The most that was ever resident. The kernel keeps the mark, so no brief peak is missed."""
    return _status_mib(process, "VmHWM")


def _status_mib(process: Process, field: str) -> float:
    process.check_alive()
    [kib] = re.findall(rf"{field}:\s*(\d+) kB", (_proc(process) / "status").read_text())
    return int(kib) * KIB / MIB


def _proc(process: Process) -> Path:
    return Path("/proc", str(process.child.pid))
