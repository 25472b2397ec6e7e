"""Runs from the Devices page the jobs that `edgeweb selftest` runs."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from edgeweb.common.files import NamedFile
from edgeweb.common.findings import Problem, problem
from edgeweb.fleet import registry
from edgeweb.fleet.api import DeviceOut
from edgeweb.fleet.models import Device, SelfTest
from edgeweb.jobs.models import Job
from edgeweb.jobs.queue import scheduler_wakeup
from edgeweb.jobs.submitting.submit import submit
from edgeweb.library import versions
from edgeweb.library.models import ModelVersion
from edgeweb.protocol.deployments import DeployRequest
from edgeweb.sdk import selftest
from edgeweb.sdk.selftest import Trial
from edgeweb.storage import store
from edgeweb.teams import record
from edgeweb.teams.models import Member, Team

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    """A self-test with its jobs as they are now."""

    test: SelfTest
    rows: list[tuple[Trial, Job | None]]  # A trial that became a job has that job's state, unless it was deleted.

    @property
    def is_running(self) -> bool:
        return self.test.is_waiting or any(job and job.is_active for _, job in self.rows)

    @property
    def failed(self) -> int:
        ended = [job for _, job in self.rows if job and not job.is_active]
        return sum(not job.has_passed for job in ended) + sum(trial.status == "failed" for trial, _ in self.rows)

    @property
    def passed(self) -> int:
        return sum(job.has_passed for _, job in self.rows if job)

    @property
    def summary(self) -> str:
        if self.test.is_waiting:
            return "Inspecting the test model"
        left = sum(job.is_active for _, job in self.rows if job)
        counts = {"passed": self.passed, "did not pass": self.failed, "to go": left}
        return ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "No job ran"


@transaction.atomic
def start(member: Member, device: Device) -> None:
    """Starts a self-test in place of the team's last on that device, unless that one is still running."""
    if device.state != "online":
        fix = device.advice or "Attach it, and start its worker."
        raise problem("device-unavailable", "device", f"{device.report.name} is {device.state}.", fix)
    # It also locks the team's row, so two who start at once take turns.
    version = versions.add(member, [_stored(member.team, selftest.MODEL)], selftest.MODEL_NAME)
    if (last := of_team(member.team).get(device.id)) and last.is_running:
        return
    fresh = {"member": member, "version": version, "is_waiting": True, "trials": [], "started_at": timezone.now()}
    SelfTest.objects.update_or_create(team=member.team, device=device, defaults=fresh)
    record.note(member, f"started a self-test of {device}")
    scheduler_wakeup.soon()


def of_team(team: Team) -> dict[int, Progress]:
    """Returns the team's last self-test of each device, by the device's row."""
    tests = [(test, list(map(Trial.model_validate, test.trials))) for test in SelfTest.objects.filter(team=team)]
    jobs = Job.objects.filter(team=team).in_bulk([trial.job for _, trials in tests for trial in trials if trial.job])
    return {test.device_id: Progress(test, [(it, jobs.get(it.job)) for it in trials]) for test, trials in tests}


def advance_all() -> None:
    """Submits the jobs of each self-test whose model has been inspected."""
    for test in SelfTest.objects.filter(is_waiting=True).exclude(version__status=ModelVersion.Status.INSPECTING):
        try:
            with transaction.atomic():
                # A scheduler that has lost its lease may come here after the next one.
                if SelfTest.objects.filter(id=test.id, is_waiting=True).update(is_waiting=False):
                    trials = [trial.model_dump(mode="json", exclude_defaults=True) for trial in _submit_all(test)]
                    SelfTest.objects.filter(id=test.id).update(trials=trials)
        except Exception:
            logger.exception("The self-test of %s could not start, and will be tried again", test.device)


def _submit_all(test: SelfTest) -> list[Trial]:
    member, version = test.member, test.version
    if member is None or not member.may_change:
        return [Trial(backend="", status="failed", reason="The person who started it may no longer start jobs.")]
    if version is None:
        reason = "No worker could inspect the test model, or it was deleted. Run `edgeweb doctor` on the worker."
        return [Trial(backend="", status="failed", reason=reason)]
    with tempfile.TemporaryDirectory() as folder:
        samples = selftest.write_samples(Path(folder))
        files = {role: [_stored(test.team, path) for path in paths] for role, paths in samples.items()}
    device, trials = DeviceOut.of(test.device, test.team).model_dump(), []
    for backend in sorted(registry.backends().values(), key=lambda each: bool(each.accelerator)):
        if skipped := selftest.skipped(device, backend):
            trials.append(skipped)
            continue
        for choices in selftest.choices_for(device, backend):
            try:
                job = submit(member, DeployRequest.model_validate(choices | files | {"model_version": version.id}))
            except Problem as refusal:
                trials.append(selftest.refused(backend.id, refusal.findings))
                break
            trials.append(Trial(backend=backend.id, precision=choices["precision"], status="submitted", job=job.id))
    return trials


def _stored(team: Team, path: Path) -> NamedFile:
    with path.open("rb") as content:
        return NamedFile(name=path.name, sha256=store.save(team, content).sha256)
