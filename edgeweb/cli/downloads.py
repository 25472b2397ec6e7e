"""Saving a job's artifacts. Nothing here prints."""

import functools
import os
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

from edgeweb.cli.jobs import Job
from edgeweb.cli.watcher import Watcher
from edgeweb.core.client import Client
from edgeweb.core.findings import Problem, problem


def require_usable(folder: Path) -> None:
    """Lets a command refuse before a long job instead of after it. Creates nothing."""
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise _cannot_save(folder, f"{nearest} is not a folder", "Name a folder, or a path where one can be made.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise _cannot_save(folder, f"you may not write to {nearest}", "Name a folder that you can write to.")


def save_artifacts(client: Client, job: Job, folder: Path, watcher: Watcher) -> list[Path]:
    destinations = [folder / _plain(artifact["name"]) for artifact in job["artifacts"]]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for artifact, destination in zip(job["artifacts"], destinations, strict=True):
            # Not the artifact's own URL: behind a proxy it may name another host, which must not get the token.
            route = f"/jobs/{job['id']}/artifacts/{quote(artifact['name'])}"
            progress = functools.partial(watcher.transferring, "Downloading", artifact["name"])
            client.download(route, destination, artifact["sha256"], progress)
    except OSError as error:
        fix = f"Mend that, or choose another folder, and run `edgeweb download {job['id']} DIR`."
        raise _cannot_save(folder, str(error.strerror), fix) from error
    return destinations


def _plain(name: str) -> str:
    # Windows' rules are the stricter ones: both kinds of slash, and drives.
    if name.strip(". ") and name.isprintable() and ":" not in name and PureWindowsPath(name).name == name:
        return name
    cause = f"The server named an artifact {name!r}, which is not a plain file name."
    raise problem("bad-artifact-name", "bug", cause, "Please report this. Nothing was saved.")


def _cannot_save(folder: Path, reason: str, fix: str) -> Problem:
    return problem("cannot-save", "request", f"Artifacts cannot be saved in {folder}: {reason}.", fix)
