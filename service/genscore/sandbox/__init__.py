"""Run a function in a fresh, limited child process. POSIX only; the kernel's guards are Linux's.

The caller (`running`, `launcher`) asks a preloaded fork server (`server`) for a child (`child`), which confines
itself (`guards`) before it reads a user's file. Only JSON crosses between them (`messages`).
"""

from genscore.sandbox.failures import is_out_of_memory
from genscore.sandbox.launcher import warm_up
from genscore.sandbox.machine import cpu_features, cpu_name, usable_cores, usable_memory
from genscore.sandbox.messages import Device
from genscore.sandbox.probes import Guard, active_guards, require_guards
from genscore.sandbox.running import Cancelled, Control, Limits, run

__all__ = [
    "Cancelled",
    "Control",
    "Device",
    "Guard",
    "Limits",
    "active_guards",
    "cpu_features",
    "cpu_name",
    "is_out_of_memory",
    "require_guards",
    "run",
    "usable_cores",
    "usable_memory",
    "warm_up",
]
