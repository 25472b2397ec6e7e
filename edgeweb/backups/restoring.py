"""Fills an empty home and an empty database from a backup."""

import tempfile
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError

from edgeweb.backups import archive, tables
from edgeweb.backups.archive import Manifest
from edgeweb.common.findings import problem
from edgeweb.storage import places

_BAD_ROWS = (
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    RecursionError,
    ValidationError,
    DataError,
    IntegrityError,
)


def restore(source: Path) -> Manifest:
    if tables.exist():
        cause = "The database in DATABASE_URL already has tables, and a restore never overwrites any."
        raise problem("database-not-empty", "setup", cause, "Create an empty database, and set DATABASE_URL to it.")
    with tempfile.TemporaryDirectory(dir=settings.HOME, prefix="restoring-") as name:
        folder = Path(name)
        manifest = archive.unpack(source, folder)
        # The rows are committed last, so a restore that is cut short never passes for a whole one.
        with tables.created(manifest.migrations) as apps:
            with (folder / archive.DATABASE).open("rb") as lines:
                try:
                    tables.load(apps, lines)
                except _BAD_ROWS as error:
                    raise archive.damaged("its rows do not fit its tables") from error
            for member in manifest.members.keys() - {archive.DATABASE}:
                _move_in(folder, member)
    return manifest


def _move_in(folder: Path, name: str) -> None:
    if name.startswith("files/"):
        places.move_in(folder / name, name)
    else:
        destination = Path(settings.HOME, name)
        destination.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / name).replace(destination)
