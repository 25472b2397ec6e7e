"""Keeps one damaged row from stopping the whole queue."""

import contextlib
import logging
from collections.abc import Iterator

from django.core.exceptions import ObjectDoesNotExist
from django.db import DatabaseError

from edgeweb.jobs import lifecycle
from edgeweb.web import outages

_LOCK_NOT_AVAILABLE = "55P03"  # PostgreSQL's code.

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def isolated(subject: object) -> Iterator[None]:
    """Logs an error in handling one task or device, and goes on. One that has moved on or gone is no error."""
    try:
        yield
    except (lifecycle.Stale, ObjectDoesNotExist):
        pass
    except Exception as error:
        if getattr(error.__cause__, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
            logger.warning("The scheduler passes over %s, which another server has locked", subject)
            return
        if isinstance(error, DatabaseError) or outages.explained(error):
            raise
        logger.exception("The scheduler failed on %s, and will try again", subject)
