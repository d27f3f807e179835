"""Refuse to take strangers' models where a guard does not hold."""

from collections.abc import Collection

from genscore.errors import GenscoreError
from genscore.sandbox import linux
from genscore.sandbox.messages import Device
from genscore.sandbox.probes import Guard, active_guards

_NEEDS: dict[Guard, str] = {
    "memory": "a kernel that applies RLIMIT_DATA to mmap, which gVisor does not",
    "landlock": "Linux 5.13 or later with Landlock turned on, and a container's profile that allows its calls",
    "seccomp": "a kernel for x86-64 or ARM64 with seccomp filters, and a container's profile that allows that call",
}


def require_guards(device: Device, waived: Collection[Guard]) -> None:
    """Raise unless every guard holds or is waived. Only Linux has them to ask for."""
    if not linux.IS_LINUX:
        return
    missing = [guard for guard in _NEEDS if guard not in active_guards(device)]
    if refused := [guard for guard in missing if guard not in waived]:
        needs = " ".join(f"{guard} needs {_NEEDS[guard]}." for guard in refused)
        raise GenscoreError(
            "invalid_request",
            f"This process would run other people's models, but the sandbox lacks a guard here: {', '.join(refused)}.",
            f"{needs} If you trust every model that it will get, set GENSCORE_WITHOUT_GUARDS={','.join(missing)}.",
        )
