"""Removes from a device the files that no remaining job has used, and whatever an interrupted run left."""

import contextlib
import re
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from workers.cache.entries import remove
from workers.devices import identity, scripts
from workers.devices.base import Link, TransferRefused
from workers.host.context import Context
from workers.host.locks import locked

SIMULATOR = "simulator"  # In place of a device's id.
# By team, the hashes that stay. A team that is absent may be another server's, and is left alone.
Kept = Mapping[str, Container[str]]

_SECONDS = 60
_PATH = re.compile(r"team-([0-9a-f]{32})/(store|runs|incoming)/([0-9a-f]{12,64})")


def in_use(home: Path, device: str, context: Context) -> contextlib.AbstractContextManager[None]:
    """Returns the shared lock to hold while using a workspace on the device. `home` is the worker's folder."""
    return locked(_lock_path(home, device), context, "deleted files to be removed from the device", shared=True)


def idle(home: Path, device: str, context: Context) -> contextlib.AbstractContextManager[None]:
    return locked(_lock_path(home, device), context, "the device to be idle")


def over_link(link: Link, kept: Kept, context: Context) -> None:
    listing = link.shell(scripts.list_teams_files(link.folder), context, _SECONDS)
    if listing.status != 0:
        raise TransferRefused(listing.text.strip())
    if paths := _unwanted(listing.text.splitlines(), kept):
        reply = link.shell(scripts.remove_each(link.folder, paths), context, _SECONDS)
        if reply.status != 0:
            raise TransferRefused(reply.text.strip())


def on_disk(folder: Path, kept: Kept) -> None:
    """Purges a work folder on the worker's own disk. Nothing may be running in it."""
    for name in _unwanted((str(path.relative_to(folder)) for path in folder.glob("team-*/*/*")), kept):
        # A run may have left a link to anywhere.
        if (path := folder / name).parent.resolve() == path.parent:
            remove(path)


def _unwanted(paths: Iterable[str], kept: Kept) -> list[str]:
    found = filter(None, map(_PATH.fullmatch, paths))
    return [path[0] for path in found if path[1] in kept and not (path[2] == "store" and path[3] in kept[path[1]])]


def _lock_path(home: Path, device: str) -> Path:
    return home / "locks" / identity.fingerprint(device, length=32)
