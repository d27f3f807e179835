"""What this process may really use. What comes from files is cached, as a confined child cannot read them."""

import math
import os
import platform
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from genscore.sandbox import failures

_ROOT = Path("/")


def usable_cores() -> int:
    """The cores that both the CPU affinity and the container's quota allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, cgroup_cores(_ROOT) or cores)


def usable_memory() -> int:
    """The machine's memory in bytes, or the container's where that is less."""
    if os.name != "posix":
        raise failures.not_on_windows()
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(installed, cgroup_memory(_ROOT) or installed)


@cache
def cpu_name() -> str:
    return _field(Path("/proc/cpuinfo"), "model name", ":") or platform.machine()


def cpu_features() -> str:
    """The instruction sets, by which libraries choose how to sum."""
    return _field(Path("/proc/cpuinfo"), "flags", ":") or _field(Path("/proc/cpuinfo"), "Features", ":")


def allocated_memory() -> int:
    """The bytes of this process that count against RLIMIT_DATA; 0 where the system does not say."""
    return int(_field(Path("/proc/self/status"), "VmData", ":").removesuffix("kB") or 0) * 1024


def oom_kills() -> int:
    """How many processes the kernel has killed for want of memory; 0 where it does not say."""
    return int(_field(Path("/proc/vmstat"), "oom_kill", " ") or 0)


@cache
def cgroup_cores(root: Path) -> int | None:
    quotas = []
    for group in _cgroups(root, "cpu"):
        version_1 = _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        match _words(group / "cpu.max") or version_1:
            case [quota, period] if quota.isdigit():
                quotas.append(math.ceil(int(quota) / int(period)))
    return min(quotas, default=None)


@cache
def cgroup_memory(root: Path) -> int | None:
    files = [group / name for group in _cgroups(root, "memory") for name in ("memory.max", "memory.limit_in_bytes")]
    return min((int(word) for file in files for word in _words(file) if word.isdigit()), default=None)


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's group and those above it, whose limits bind too. A container sees its own as the topmost."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names no controller
            mount, group = root / "sys/fs/cgroup" / (controller if controllers else ""), PurePosixPath(path.lstrip("/"))
            yield from (mount / level for level in (group, *group.parents))


def _field(file: Path, name: str, separator: str) -> str:
    _, _, rest = _text(file).partition(f"\n{name}")
    return rest.partition("\n")[0].partition(separator)[2].strip()


def _words(file: Path) -> list[str]:
    return _text(file).split()


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
