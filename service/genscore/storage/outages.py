"""Turn the failures of a database, a disk or an object store into one refusal that is worth retrying."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tenacity import Retrying, retry_if_exception_type, wait_fixed

from genscore.errors import GenscoreError, UnavailableError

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
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise unavailable("The service's disk is full." if full else f"The service's {part} is not working.") from error
