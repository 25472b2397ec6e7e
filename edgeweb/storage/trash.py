"""Frees the bytes of deleted files.

Each deletion is a row until it is done, so a running backup, a failing bucket or a server's death only delays it.
"""

import contextlib
import logging

from django.db import OperationalError, connection, transaction

from edgeweb.storage import bucket, places
from edgeweb.storage.models import StoredFile, TrashedKey
from edgeweb.web import leases

_PAUSE = "backup:"
_PAUSE_LEASE_SECONDS = 120
_SCRUB_WAIT_MILLISECONDS = 200

logger = logging.getLogger(__name__)


def add(key: str) -> None:
    """Frees the bytes at a key, or under one that ends with a slash, once the current transaction has committed."""
    entry = TrashedKey.objects.create(key=key)
    transaction.on_commit(lambda: _free([entry]), robust=True)


def spare(key: str) -> None:
    """Calls off a deletion, or waits for one that is under way, so that the same file can be stored again."""
    TrashedKey.objects.filter(key=key).delete()


def empty() -> None:
    _free(list(TrashedKey.objects.all()))


def paused() -> contextlib.AbstractContextManager[None]:
    """Keeps every server from freeing any file while the block runs."""
    return leases.held(_PAUSE, _PAUSE_LEASE_SECONDS) if leases.are_possible() else contextlib.nullcontext()


def scrub_database() -> None:
    """Empties SQLite's write-ahead log, in which deleted rows would stay readable. It yields to a running backup."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    with connection.cursor() as cursor:
        (patience,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {_SCRUB_WAIT_MILLISECONDS}")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {patience}")


def _free(entries: list[TrashedKey]) -> None:
    # A backup that begins after this look no longer sees these files' rows.
    if not entries or leases.live(_PAUSE).exists():
        return
    try:
        if bucket.is_set():
            bucket.probe()  # A silent one must not be found out under a lock, which on SQLite stops every writer.
        for entry in entries:
            _free_one(entry)
    except (OSError, OperationalError) as error:
        logger.warning("Deleted files could not be freed, which will be tried again: %s", error)


def _free_one(entry: TrashedKey) -> None:
    match entry.key.split("/"):
        case ["files", team_id, _, sha256]:
            # The entry stays locked until the bytes are gone, which is what `spare` waits for.
            with transaction.atomic():
                is_wanted, _ = TrashedKey.objects.filter(id=entry.id).delete()
                if is_wanted and not StoredFile.objects.filter(team_id=int(team_id), sha256=sha256).exists():
                    places.remove(entry.key)
        case _:
            places.remove(entry.key)
            entry.delete()
