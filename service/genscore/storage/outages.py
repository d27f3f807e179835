"""Turn the failures of a database, a disk or an object store into one refusal that is worth retrying."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tenacity import Retrying, retry_if_exception_type, wait_fixed

from genscore.errors import NO_SPACE, GenscoreError, UnavailableError, disk_full

log = logging.getLogger(__name__)


def unavailable(detail: str) -> GenscoreError:
    return GenscoreError("unavailable", detail, "Try again shortly. If it lasts, the service's log has the cause.")


def waiting_for(part: str) -> Retrying:
    """Calls a function until that part is up, for a process that cannot start without it."""
    return Retrying(
        retry=retry_if_exception_type(UnavailableError),
        wait=wait_fixed(2),
        before_sleep=lambda _: log.warning("Waiting for the %s", part),
    )


@contextmanager
def outage_of(part: str, *failures: type[Exception]) -> Iterator[None]:
    """The cause goes only to the log, since it names hosts and paths."""
    try:
        yield
    except failures as error:
        cause = getattr(error, "orig", error)  # SQLAlchemy's wrapper would add the statement and its values
        log.warning("The %s failed: %s", part, cause)
        raise _refusal(part, cause) from error


def _refusal(part: str, cause: Exception) -> GenscoreError:
    number = cause.errno if isinstance(cause, OSError) else None
    if number in NO_SPACE or getattr(cause, "sqlite_errorname", None) == "SQLITE_FULL":
        return disk_full()
    if number in (errno.EMFILE, errno.ENFILE):
        return unavailable("The service has reached its system's limit on open files.")
    return unavailable(f"The service's {part} is not working.")
