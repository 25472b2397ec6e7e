"""Saving a job's artifacts. Nothing here prints."""

import functools
import os
import tempfile
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

from edgeweb.common.findings import Problem, problem
from edgeweb.common.hashing import sha256_of
from edgeweb.sdk import earlier_downloads
from edgeweb.sdk.client import Client
from edgeweb.sdk.jobs import Job
from edgeweb.sdk.watcher import Watcher


def require_usable(folder: Path) -> None:
    """Refuses a folder that cannot be written, so that a command fails before a long job. It creates nothing."""
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise _cannot_save(folder, f"{nearest} is not a folder", "Name a folder, or a path where one can be made.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise _cannot_save(folder, f"you may not write to {nearest}", "Name a folder that you can write to.")


def save_artifacts(client: Client, job: Job, folder: Path, watcher: Watcher) -> list[Path]:
    """Downloads a job's artifacts into a folder, and returns their paths.

    They replace an earlier download, but no other file. Nothing changes until all have arrived.
    """
    wanted = {_plain(artifact["name"]): artifact["sha256"] for artifact in job["artifacts"]}
    again = f"run `edgeweb download {job['id']} DIR`."
    try:
        folder.mkdir(parents=True, exist_ok=True)
        earlier = earlier_downloads.find(client, folder)
        theirs = [name for name in wanted if name not in earlier and _is_taken(folder / name)]
        if in_the_way := [name for name in theirs if not _holds(folder / name, wanted[name])]:
            reason = f"they would replace {', '.join(in_the_way)}, which may be your own work"
            raise _cannot_save(folder, reason, f"Move that away, or choose another folder, and {again}")
        new = {name: sha256 for name, sha256 in wanted.items() if name not in theirs}
        with tempfile.TemporaryDirectory(".partial", ".", folder) as arrived:
            for name, sha256 in new.items():
                # Not the artifact's own URL: behind a proxy it may name another host, which must not get the token.
                route = f"/jobs/{job['id']}/artifacts/{quote(name)}"
                progress = functools.partial(watcher.transferring, "Downloading", name)
                client.download(route, Path(arrived, name), sha256, progress)
            earlier_downloads.remember(folder, earlier, new)
            for name in earlier:
                (folder / name).unlink()
            for name in new:
                Path(arrived, name).replace(folder / name)
        earlier_downloads.remember(folder, new)
    except OSError as error:
        raise _cannot_save(folder, str(error.strerror), f"Fix that, or choose another folder, and {again}") from error
    return [folder / name for name in wanted]


def _is_taken(path: Path) -> bool:
    """Whether saving there would overwrite something. A symbolic link is replaced, which does not harm its target."""
    return path.exists() and not path.is_symlink()


def _holds(path: Path, sha256: str) -> bool:
    return path.is_file() and sha256_of(path) == sha256


def _plain(name: str) -> str:
    # Windows' rules are the stricter ones: both kinds of slash, and drives.
    if name.strip(". ") and name.isprintable() and ":" not in name and PureWindowsPath(name).name == name:
        return name
    cause = f"The server named an artifact {name!r}, which is not a plain file name."
    raise problem("bad-artifact-name", "bug", cause, "Please report this. Nothing was saved.")


def _cannot_save(folder: Path, reason: str, fix: str) -> Problem:
    return problem("cannot-save", "request", f"Artifacts cannot be saved in {folder}: {reason}.", fix)
