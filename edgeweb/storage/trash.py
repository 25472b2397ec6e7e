"""Frees the bytes of deleted files.

Each deletion leaves a marker file until it is done, so a running backup or a failing bucket only delays it.
"""

import contextlib
import fcntl
import logging
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from edgeweb.storage import places
from edgeweb.storage.models import StoredFile

logger = logging.getLogger(__name__)


def add(team_id: int, sha256: str) -> None:
    try:
        _folder().mkdir(mode=0o700, exist_ok=True)
        (_folder() / f"{team_id}-{sha256}").touch()
    except OSError:
        # A full disk has no room for the note, and is when deleting matters most.
        places.remove(places.key_of(team_id, sha256))
    empty()


def empty() -> None:
    try:
        with _locked(fcntl.LOCK_SH | fcntl.LOCK_NB):
            for note in _folder().glob("*-*"):
                team_id, sha256 = note.name.split("-")
                # The team may have sent the same file again since.
                if not StoredFile.objects.filter(team_id=int(team_id), sha256=sha256).exists():
                    places.remove(places.key_of(int(team_id), sha256))
                note.unlink(missing_ok=True)
    except BlockingIOError:
        pass
    except OSError as error:
        logger.warning("Deleted files could not be freed, which will be tried again: %s", error)


def paused() -> contextlib.AbstractContextManager[None]:
    """Keeps every process from freeing any file while the block runs."""
    return _locked(fcntl.LOCK_EX)


@contextlib.contextmanager
def _locked(how: int) -> Iterator[None]:
    with Path(settings.HOME, "trash.lock").open("a") as lock:
        fcntl.flock(lock, how)
        yield


def _folder() -> Path:
    return Path(settings.HOME, "trash")
