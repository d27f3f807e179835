"""The ways in which a child fails, each told from its traces and put as a refusal."""

import errno
import re
import signal
from collections.abc import Iterator

from genscore.errors import NO_SPACE, GenscoreError, disk_full

# Native code reports a failed allocation in words only. A thread's stack counts against the cap too.
_OUT_OF_MEMORY = re.compile(
    r"MemoryError|bad_alloc|bad allocation|out of memory|(failed to|cannot|unable to|could not) allocate"
    r"|(alloc of size|allocation of) \d+ (bytes )?failed|arena alloc failed|failed to map segment"
    r"|can't start new thread|pthread_create failed|failed to launch worker thread",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether this error, or one behind it, is some library's way to say that memory ran out."""
    return any(isinstance(cause, MemoryError) or tells_of_no_memory(str(cause)) for cause in _causes(error))


def tells_of_no_memory(text: str) -> bool:
    return _OUT_OF_MEMORY.search(text) is not None


def refusal_for(error: BaseException, memory_mb: int) -> GenscoreError:
    """The refusal for any exception in the child. An unforeseen one's message may hold a path, so it is left out."""
    if isinstance(error, GenscoreError):
        return error
    numbers = {cause.errno for cause in _causes(error) if isinstance(cause, OSError)}
    if numbers & NO_SPACE:
        return disk_full()
    if errno.EFBIG in numbers:
        return too_large()
    if is_out_of_memory(error):
        return out_of_memory(memory_mb)
    return failed(f"failed with an unexpected {type(error).__name__}")


def signal_name(exit_code: int) -> str | None:
    """The signal that ended a process with this exit code, if one did."""
    names = {number.value: number.name for number in signal.Signals}
    return names.get(-exit_code, str(-exit_code)) if exit_code < 0 else None


def ended(exit_code: int) -> GenscoreError:
    if name := signal_name(exit_code):
        return failed(f"was ended by signal {name}")
    return failed(f"ended with exit code {exit_code} and no result")


def killed(by_signal: str, times: int) -> GenscoreError:
    return GenscoreError(
        "inference_failed",
        f"The process that reads the model and the data was started {times} times, and ended from outside, "
        f"the last time by {by_signal}.",
        "Find what kills it, such as a memory limit below GENSCORE_JOB_MEMORY_MB, and send the request again.",
    )


def failed(how: str) -> GenscoreError:
    return GenscoreError(
        "inference_failed",
        f"The process that reads the model and the data {how}.",
        "Check that the model runs on this data in onnxruntime; if it does, report this as a bug in genscore.",
    )


def out_of_time(seconds: float) -> GenscoreError:
    return GenscoreError(
        "limit_exceeded",
        f"The job did not finish within its time limit of {seconds:g} s.",
        "Check the model for a loop that never ends, use fewer rows, or raise GENSCORE_JOB_SECONDS.",
    )


def out_of_memory(memory_mb: int) -> GenscoreError:
    return GenscoreError(
        "limit_exceeded",
        f"The job ran out of memory; its limit is {memory_mb:,} MB.",
        "Use a smaller model or smaller inputs, or raise GENSCORE_JOB_MEMORY_MB if the machine has more to give.",
    )


def too_large() -> GenscoreError:
    return GenscoreError(
        "limit_exceeded", "The job's results are too large to keep.", "Use fewer rows, classes or slices."
    )


def cannot_write(error: OSError) -> GenscoreError:
    if error.errno in NO_SPACE:
        return disk_full()
    detail = f"The job's results could not be written: {error.strerror}."
    return GenscoreError("unavailable", detail, "Check the folder and its disk, then try again.")


def cannot_start() -> GenscoreError:
    return GenscoreError(
        "unavailable",
        "The process that reads the model and the data could not be started, or was stopped from outside.",
        "Try again. If it keeps happening, genscore's log has the cause.",
    )


def not_on_windows() -> GenscoreError:
    return GenscoreError(
        "unavailable",
        "genscore cannot run models on Windows, as it cannot confine them there.",
        "Run it under WSL or in a container, or send the files to a genscore service.",
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
