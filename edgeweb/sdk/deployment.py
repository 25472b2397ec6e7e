"""From files on this machine to a job: place, upload, inspect, submit, follow. Nothing here prints or reads flags."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgeweb.common.files import NamedFile
from edgeweb.common.findings import Findings, Problem, refusing_bad_values
from edgeweb.protocol.deployments import Choices, DeployRequest, Placement
from edgeweb.protocol.preprocessing import Preprocessing
from edgeweb.protocol.reports import SweepRequest, SweepScope
from edgeweb.sdk import jobs, local_files
from edgeweb.sdk.client import Client
from edgeweb.sdk.local_files import LocalFile
from edgeweb.sdk.watcher import Watcher

_FIRST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.06, 0.5
_POLL_SHARE = 0.06  # Of the time waited so far, which is then the most that asking can add to it.


@dataclass(frozen=True)
class Deployment:
    model: Sequence[Path]
    choices: Mapping[str, Any]  # The fields of Choices: soc, backend and any others.
    name: str = ""
    notes: str = ""
    files: Mapping[str, Sequence[Path]] = field(default_factory=dict)  # By role, such as `inputs`.


def submit(client: Client, deployment: Deployment, watcher: Watcher) -> jobs.Job:
    """Uploads the files, submits the job, and returns it without waiting for it."""
    return dict(
        client.create("/jobs", _uploaded(client, deployment, watcher, functools.partial(check_choices, client)))
    )


def submit_sweep(client: Client, deployment: Deployment, scope: SweepScope, watcher: Watcher) -> dict[str, Any]:
    """Uploads the files, and starts a sweep. The deployment's choices have no SoC and no backend."""
    request = _uploaded(client, deployment, watcher, lambda given: _parsed({**given, "soc": "", "backend": ""}))
    return dict(client.create("/sweeps", SweepRequest(**dict(scope), request=request.model_dump(mode="json"))))


def _uploaded(
    client: Client, deployment: Deployment, watcher: Watcher, check: Callable[[Mapping[str, Any]], Choices]
) -> DeployRequest:
    """Uploads the files, waits for the inspection, and returns the request. `check` runs before any upload."""
    model = local_files.of_model(deployment.model)
    samples = {role: local_files.of(paths) for role, paths in deployment.files.items()}
    choices = check(deployment.choices)
    with refusing_bad_values():
        files = [file.model_dump() for file in _upload(client, model, watcher)]
        described = {"name": deployment.name, "notes": deployment.notes, "notes_only_if_new": True}
        version = client.create("/model-versions", {"files": files, **described})
        # These travel while a worker inspects the model.
        uploaded = {role: _upload(client, files, watcher) for role, files in samples.items()}
        request = DeployRequest.model_validate(
            {**dict(choices), **uploaded, "model_version": version["id"], "notes": deployment.notes}
        )
    _await_inspection(client, version, watcher)
    return request


def check_choices(client: Client, given: Mapping[str, Any]) -> Choices:
    choices = _parsed(given)
    client.post("/placements", choices.model_dump(mode="json", include=set(Placement.model_fields)))
    return choices


def _parsed(given: Mapping[str, Any]) -> Choices:
    with refusing_bad_values():
        choices = Choices.model_validate(given)
    Preprocessing.parse(choices.preprocess)
    return choices


def _upload(client: Client, files: Sequence[LocalFile], watcher: Watcher) -> list[NamedFile]:
    if files:
        # Hashing a large file takes a while, and would be for nothing.
        client.post("/upload-checks", {"size": sum(file.path.stat().st_size for file in files)})
    uploaded = []
    for file in files:
        progress = functools.partial(watcher.transferring, "Uploading", file.name)
        progress(0, file.path.stat().st_size)
        uploaded.append(NamedFile(name=file.name, sha256=client.upload(file.path, on_progress=progress)))
    return uploaded


def _await_inspection(client: Client, version: dict[str, Any], watcher: Watcher) -> None:
    fetch = functools.partial(client.get, f"/model-versions/{version['id']}")
    started, reported = time.monotonic(), ""
    while version["status"] == "inspecting":
        if version["progress"] != reported:
            reported = version["progress"]
            watcher.inspecting(reported)
        time.sleep(min(max((time.monotonic() - started) * _POLL_SHARE, _FIRST_POLL_SECONDS), _SLOWEST_POLL_SECONDS))
        version = jobs.retry_while_unreachable(fetch, watcher)
    if version["status"] == "refused":
        raise Problem(*Findings.model_validate(version).findings)
