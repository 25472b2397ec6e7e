"""From files on this machine to a job: place, upload, inspect, submit, follow. Nothing here prints or reads flags."""

import functools
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgeweb.common.findings import Findings, Problem, refusing_bad_values
from edgeweb.protocol.datasets import inputs_given_too
from edgeweb.protocol.deployments import Choices, DeployRequest, Placement
from edgeweb.protocol.preprocessing import Preprocessing
from edgeweb.protocol.reports import SweepRequest, SweepScope
from edgeweb.sdk import datasets, hub, jobs, local_files, sample_files, uploading
from edgeweb.sdk.client import Client
from edgeweb.sdk.watcher import Watcher

_FIRST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.06, 0.5
_POLL_SHARE = 0.02  # Of the time waited so far, which is then the most that asking can add to it.


@dataclass(frozen=True)
class Deployment:
    model: Sequence[Path]  # One that begins with hf: names a model on Hugging Face.
    choices: Mapping[str, Any]  # The fields of Choices: soc, backend and any others.
    name: str = ""
    notes: str = ""
    files: sample_files.Paths = field(default_factory=dict)


def submit(client: Client, deployment: Deployment, watcher: Watcher) -> jobs.Job:
    """Uploads the files, submits the job, and returns it without waiting for it."""
    return dict(
        client.create("/jobs", _uploaded(client, deployment, watcher, functools.partial(check_choices, client)))
    )


def submit_sweep(client: Client, deployment: Deployment, scope: SweepScope, watcher: Watcher) -> dict[str, Any]:
    """Uploads the files, and starts a sweep. The deployment's choices have no SoC and no backend."""
    request = _uploaded(client, deployment, watcher, lambda given: _parsed({**given, "soc": "", "backend": ""}))
    return dict(client.create("/sweeps", SweepRequest(**dict(scope), request=request)))


def _uploaded(
    client: Client, deployment: Deployment, watcher: Watcher, check: Callable[[Mapping[str, Any]], Choices]
) -> dict[str, Any]:
    """Uploads the files, waits for the inspection, and returns the request. `check` runs before any upload.

    The request has only what was stated, so that a data set can supply the rest.
    """
    given = {**deployment.choices, **sample_files.implied_choices(deployment.files)}
    named = [hub.HubName.parse(path.as_posix()) for path in deployment.model if hub.is_name(path.as_posix())]
    model = local_files.of_model([path for path in deployment.model if not hub.is_name(path.as_posix())])
    samples = sample_files.gather(deployment.files, labels_from_folders=bool(given.get("labels_from_folders")))
    choices = check(given)
    if choices.dataset is not None:
        if samples.get("inputs"):
            raise inputs_given_too(choices.dataset)
        datasets.named(client, choices.dataset)
    with refusing_bad_values(), tempfile.TemporaryDirectory(prefix="edgeweb-") as scratch:
        model += [file for name in named for file in _downloaded(client, name, Path(scratch), watcher)]
        files = [file.model_dump() for file in uploading.as_they_are(client, model, watcher)]
        described = {"name": deployment.name, "notes": deployment.notes, "notes_only_if_new": True}
        version = client.create("/model-versions", {"files": files, "backend": choices.backend, **described})
        # These travel while a worker inspects the model.
        uploaded = uploading.samples(client, samples, watcher)
        request = DeployRequest.model_validate(
            {
                **choices.model_dump(exclude_unset=True),
                **uploaded,
                "model_version": version["id"],
                "notes": deployment.notes,
            }
        )
    _await_inspection(client, version, watcher)
    return request.model_dump(mode="json", exclude_unset=True)


def _downloaded(client: Client, name: hub.HubName, scratch: Path, watcher: Watcher) -> list[local_files.LocalFile]:
    """Downloads on this machine, so that the user's token stays here."""
    client.post("/hub-checks")
    download = hub.Download(name)
    client.post("/upload-checks", {"size": download.size})
    return download.fetch(scratch, functools.partial(watcher.transferring, "Downloading"))


def check_choices(client: Client, given: Mapping[str, Any]) -> Choices:
    choices = _parsed(given)
    client.post("/placements", choices.model_dump(mode="json", include=set(Placement.model_fields)))
    return choices


def _parsed(given: Mapping[str, Any]) -> Choices:
    with refusing_bad_values():
        choices = Choices.model_validate(given)
    Preprocessing.parse(choices.preprocess)
    return choices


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
