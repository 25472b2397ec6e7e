"""From files on this machine to a job: place, upload, inspect, submit, follow. Nothing here prints or reads flags."""

import functools
import stat
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from edgeweb.cli import jobs
from edgeweb.cli.watcher import Watcher
from edgeweb.core.client import Client
from edgeweb.core.deployments import DeployRequest, Placement
from edgeweb.core.files import NamedFile
from edgeweb.core.findings import Findings, Problem, invalid_request, problem

_FIRST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.03, 0.5


@dataclass(frozen=True)
class Deployment:
    model: Sequence[Path]  # The model's files, the main one first.
    choices: Mapping[str, Any]  # The fields of a Placement: soc, backend and any others.
    name: str = ""
    inputs: Sequence[Path] = ()
    calibration: Sequence[Path] = ()
    shapes: Mapping[str, list[int]] = field(default_factory=dict)


def deploy(client: Client, deployment: Deployment, watcher: Watcher) -> jobs.Job:
    """Returns the finished job, whatever its status. A refusal is a Problem."""
    return jobs.follow(client, submit(client, deployment, watcher)["id"], watcher)


def submit(client: Client, deployment: Deployment, watcher: Watcher) -> jobs.Job:
    """Returns the queued job. What can be refused without the model is refused before any upload."""
    for path in (*deployment.model, *deployment.inputs, *deployment.calibration):
        _require_readable(path)
    try:
        placement = Placement.model_validate(deployment.choices)
        client.post("/placements", placement)

        files = [_upload(client, path, watcher).model_dump() for path in deployment.model]
        version = client.post("/model-versions", {"files": files, "name": deployment.name})
        # These travel while a worker inspects the model.
        inputs = [_upload(client, path, watcher) for path in deployment.inputs]
        calibration = [_upload(client, path, watcher) for path in deployment.calibration]
        request = DeployRequest(
            **placement.model_dump(),
            model_version=version["id"],
            inputs=inputs,
            calibration=calibration,
            shapes=dict(deployment.shapes),
        )
    except ValidationError as error:
        raise invalid_request(error.errors()) from error
    _await_inspection(client, version, watcher)
    return dict(client.post("/jobs", request))


def _require_readable(path: Path) -> None:
    try:
        # A pipe cannot be hashed and then sent, and opening one would block.
        if not stat.S_ISREG(path.stat().st_mode):
            kind = "a folder" if path.is_dir() else "not an ordinary file"
            raise problem("not-a-file", "request", f"{path} is {kind}.", "Name a file on disk.")
        path.open("rb").close()
    except FileNotFoundError:
        raise problem("file-not-found", "request", f"There is no file {path}.", "Check the path.") from None
    except OSError as error:
        cause = f"{path} cannot be read: {error.strerror}."
        raise problem("file-unreadable", "request", cause, "Check the path and its permissions.") from error


def _upload(client: Client, path: Path, watcher: Watcher) -> NamedFile:
    # A file's name may hold bytes that are not text.
    name = "".join(letter if letter.isprintable() else "_" for letter in path.name)
    progress = functools.partial(watcher.transferring, "Uploading", name)
    progress(0, path.stat().st_size)
    return NamedFile(name=name, sha256=client.upload(path, on_progress=progress))


def _await_inspection(client: Client, version: dict[str, Any], watcher: Watcher) -> None:
    fetch = functools.partial(client.get, f"/model-versions/{version['id']}")
    pause, reported = _FIRST_POLL_SECONDS, ""
    while version["status"] == "inspecting":
        if version["progress"] != reported:
            reported = version["progress"]
            watcher.inspecting(reported)
        time.sleep(pause)
        pause = min(pause * 1.2, _SLOWEST_POLL_SECONDS)
        version = jobs.patiently(fetch, watcher)
    if version["status"] == "refused":
        raise Problem(*Findings.model_validate(version).findings)
