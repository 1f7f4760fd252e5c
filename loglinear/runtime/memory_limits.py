"""The limits on this process's memory: physical memory, cgroups and `ulimit`."""

import math
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

if sys.platform != "win32":
    import resource

_PROCESS_DIRECTORY = Path("/proc/self")
_LIMIT_FILENAMES = {"cgroup": "memory.limit_in_bytes", "cgroup2": "memory.max"}  # By file system type


class MemoryLimit(NamedTuple):
    name: str
    total_bytes: float
    used_bytes: int  # By this process

    @property
    def available_bytes(self) -> float:
        return max(self.total_bytes - self.used_bytes, 0)


def find_tightest_limit() -> MemoryLimit:
    """Return the limit that leaves the fewest bytes available."""
    if sys.platform == "win32":  # Windows does not overcommit, so the allocation itself fails.
        return MemoryLimit("the address space", sys.maxsize, 0)
    virtual_bytes, resident_bytes, data_bytes = _read_memory_usage()
    limits = [
        MemoryLimit("this machine's memory", os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE, resident_bytes),
        MemoryLimit("the cgroup memory limit", _read_cgroup_limit(_PROCESS_DIRECTORY), resident_bytes),
    ]
    for name, resource_id, used_bytes in (
        ("the `ulimit -v` limit", resource.RLIMIT_AS, virtual_bytes),
        ("the `ulimit -d` limit", resource.RLIMIT_DATA, data_bytes),
    ):
        soft_limit, _ = resource.getrlimit(resource_id)
        if soft_limit != resource.RLIM_INFINITY:
            limits.append(MemoryLimit(name, soft_limit, used_bytes))
    return min(limits, key=lambda limit: limit.available_bytes)


def _read_memory_usage() -> tuple[int, int, int]:
    """Return the virtual, resident unshared and data segment sizes in bytes, or zeros without procfs."""
    try:
        page_counts = (_PROCESS_DIRECTORY / "statm").read_bytes().split()
    except OSError:
        return 0, 0, 0
    virtual, resident, shared, _, _, data, *_ = (int(count) * mmap.PAGESIZE for count in page_counts)
    return virtual, resident - shared, data


@cache
def _read_cgroup_limit(process_directory: Path) -> float:
    """Return the lowest limit in bytes of the process's cgroup and its ancestors, or infinity."""
    limit_bytes = math.inf
    with suppress(OSError, ValueError):  # No procfs
        for path in _list_cgroup_limit_files(process_directory):
            with suppress(OSError, ValueError):  # No memory controller at this level, or "max"
                limit_bytes = min(limit_bytes, int(path.read_bytes()))
    return limit_bytes


def _list_cgroup_limit_files(process_directory: Path) -> Iterator[Path]:
    cgroups = {}
    for line in os.fsdecode((process_directory / "cgroup").read_bytes()).splitlines():
        _, controllers, cgroup_name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            cgroups["cgroup" if controllers else "cgroup2"] = PurePosixPath(cgroup_name)
    for line in os.fsdecode((process_directory / "mountinfo").read_bytes()).splitlines():
        _, _, _, mount_root, mount_point, *_ = line.split()
        file_system = line.partition(" - ")[2].partition(" ")[0]
        if file_system in cgroups:
            # A container mounts only its own subtree, while the cgroup's name may start at the host's root.
            cgroup = cgroups[file_system]
            subpath = cgroup.relative_to(mount_root) if cgroup.is_relative_to(mount_root) else PurePosixPath()
            for ancestor in (subpath, *subpath.parents):
                yield Path(mount_point, ancestor, _LIMIT_FILENAMES[file_system])
