"""Frees bytes that were stored and never got their row, because the server died or its transaction was undone.

A marker in the home names each file until its row is committed. Only marked files are ever freed here, so a server that
is started on the wrong database loses nothing.
"""

import functools
import time
from collections.abc import Callable
from pathlib import Path

from django.conf import settings

from edgeweb.storage import places, trash

_FOLDER = "unconfirmed"


def mark(team_id: int, sha256: str) -> Callable[[], None]:
    """Returns the function that removes the marker."""
    marker = Path(settings.HOME, _FOLDER, f"{team_id}-{sha256}")
    marker.parent.mkdir(mode=0o700, exist_ok=True)
    marker.touch()
    return functools.partial(marker.unlink, missing_ok=True)


def free(older_than_seconds: float) -> None:
    """Runs when a server starts, and hourly on the one that schedules."""
    for marker in Path(settings.HOME, _FOLDER).glob("*-*"):
        team_id, sha256 = marker.name.split("-")
        try:
            if marker.stat().st_mtime <= time.time() - older_than_seconds:
                trash.add(places.key_of(int(team_id), sha256))
                marker.unlink()
        except FileNotFoundError:
            continue  # Its row has just been committed.
