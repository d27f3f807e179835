"""How a caller limits, watches and stops a run."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from genscore_schemas.evaluation import Progress


@dataclass(frozen=True)
class Limits:
    seconds: float = 3600
    """Counted from when the child is ready, so a cold start is not charged to the job."""
    memory_mb: int | None = None
    """What the job may allocate, on top of the preloaded code. None means most of the usable memory."""


@dataclass(frozen=True)
class Control:
    limits: Limits = Limits()
    on_progress: Callable[[Progress], None] | None = None
    """Called in the caller's thread: at each new stage, and otherwise a few times a second."""
    cancelled: threading.Event | None = None
    """Set it, and the child is killed and the run raises `Cancelled`."""


class Cancelled(Exception):  # noqa: N818 - the caller asked for it, so it is no error
    """The run was stopped through `Control.cancelled`."""
