"""What the fork server starts with: the caller's libraries, and none of its secrets or stray files."""

import importlib.util
import os
import sys
from pathlib import Path

_SETTINGS = {
    "ORT_DISABLE_TELEMETRY": "1",
    # These keep libraries from reserving memory that counts against the cap, and from starting threads before a fork.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "MALLOC_ARENA_MAX": "2",
    "OPENBLAS_NUM_THREADS": "1",
    # Keeps each batch's buffers for the next one, where glibc would return them and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(16 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",  # or macOS aborts a forked child that uses a system framework
    "PYTHONUTF8": "1",
}
_INHERITED = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")
_START = "import sys; sys.path[:0] = sys.argv[2:]; from genscore.sandbox.server import main; main(sys.argv[1])"


def variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | _SETTINGS


def command(module: str) -> list[str]:
    return [sys.executable, "-P", "-s", "-c", _START, module, *map(str, _import_path(module))]


def _import_path(module: str) -> list[Path]:
    """The caller's, less the working directory and the script's folder, unless the code to run lives there."""
    homes = [home for name in ("genscore", "genscore_schemas", module.partition(".")[0]) for home in _homes(name)]
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    stray = {_resolved(""), _resolved(script).parent if script else None}.difference(homes)
    return [entry for entry in dict.fromkeys([*map(_resolved, sys.path), *homes]) if entry not in stray]


def _homes(package: str) -> list[Path]:
    spec = importlib.util.find_spec(package)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [Path(place).parent.resolve() for place in places if place]


def _resolved(path: str) -> Path:
    try:
        return Path(path).resolve()
    except FileNotFoundError:  # a relative path, and the working directory has been deleted
        return Path(os.devnull)
