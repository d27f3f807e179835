"""How a child puts on the guards that this system has. One that is there but fails stops the job."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from genscore.sandbox import landlock, linux, machine, seccomp
from genscore.sandbox.messages import Job

_SYSTEM_FILES = (
    "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store", "/etc/ld.so.cache",
    "/usr/share/locale", "/usr/share/zoneinfo", "/etc/localtime",
    "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu",
)  # fmt: skip
_CUDA_READS = [Path(name) for name in ("/proc", "/sys", "/usr/local/cuda", "/usr/local/nvidia")]


class Confinement:
    """A child's guards. Creating it prepares those that do not depend on the job, while the child still waits."""

    def __init__(self) -> None:
        self._files = landlock.Ruleset() if landlock.version() else None
        if self._files:
            self._files.allow(readable=[*runtime_files(), Path("/proc/self")], writable=[Path(os.devnull)])
        if linux.IS_LINUX:
            linux.volunteer_for_oom_killer()
            linux.drop_privileges()
            linux.die_with_parent()
        _limit("RLIMIT_CORE", 0)

    def restrict_files(self, job: Job) -> None:
        """Landlock binds only the threads that start after it, so this comes before a GPU's driver starts its own."""
        if self._files:
            self._files.allow(job.readable, job.writable)
            if job.device == "cuda":
                self._files.allow(readable=_CUDA_READS, writable=[Path("/proc/self/task")])
                self._files.allow_devices(Path("/dev").glob("nvidia*"))
            self._files.enforce()

    def restrict_the_rest(self, job: Job) -> None:
        """These bind every thread. The driver needs a socket to start, so they come after it."""
        _limit("RLIMIT_FSIZE", job.file_bytes)
        if linux.IS_LINUX:
            _limit("RLIMIT_DATA", machine.allocated_memory() + job.memory_mb * 2**20)
        if seccomp.available():
            seccomp.enforce()


@cache
def runtime_files() -> list[Path]:
    """What Python and its libraries may still have to read once the job has begun."""
    prefixes = {sys.prefix, sys.base_prefix}
    library_path = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    return [
        *map(Path, _SYSTEM_FILES),
        *(Path(prefix, folder) for prefix in prefixes for folder in ("lib", "lib64", "share/zoneinfo")),
        *(Path(folder) for folder in library_path if folder.endswith(("lib", "lib64"))),
        *(path for entry in sys.path for path in _code_in(Path(entry))),
    ]


def _code_in(entry: Path) -> Iterator[Path]:
    """The code in an entry of the import path. The entry can be a checkout or a home folder, with more in it."""
    is_library = entry.name in ("site-packages", "dist-packages", "lib-dynload") or entry == Path(os.__file__).parent
    if is_library or entry.is_file():
        yield entry
    else:
        yield from (marker.parent for marker in entry.glob("*/__init__.py"))
        for pattern in ("*.py", "*.so", "*.libs", "*.dist-info"):
            yield from entry.glob(pattern)


def _limit(name: str, value: int) -> None:
    import resource  # Windows lacks it, and must get as far as a clear refusal

    which = getattr(resource, name)
    inherited = [limit for limit in resource.getrlimit(which) if limit != resource.RLIM_INFINITY]
    value = min(value, sys.maxsize, *inherited)
    resource.setrlimit(which, (value, value))
