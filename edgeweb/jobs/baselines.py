"""The job that a model's later versions are held against: one for each SoC, backend, precision and method."""

from django.db import transaction
from django.db.models import F

from edgeweb.core.deployments import Choices
from edgeweb.core.findings import problem
from edgeweb.jobs.models import Job
from edgeweb.library.models import Model, ModelVersion
from edgeweb.teams import record
from edgeweb.teams.models import Member


def find(version: ModelVersion, request: Choices) -> Job | None:
    """The request's SoC and backend are spelt as a job records them."""
    pinned = Job.objects.filter(
        is_baseline=True, version__model=version.model_id, soc=request.soc, backend=request.backend
    )
    wanted = _kind(version, request)
    return next((job for job in pinned.select_related("version") if _kind(job.version, job.request) == wanted), None)


@transaction.atomic
def set_pinned(member: Member, job: Job, pinned: bool) -> None:
    if pinned and not job.can_be_baseline:
        cause = f"Job {job.id} cannot be a baseline, since it has no verified time on hardware."
        cause += f" {job.result.why}" if job.result and not job.has_passed else ""
        raise problem("no-baseline-material", "request", cause, "Pin a job that passed on a real device, or on host.")
    # Writing the model's row makes two who pin at once take turns.
    Model.objects.filter(id=job.version.model_id).update(name=F("name"))
    if pinned and (former := find(job.version, job.request)):
        Job.objects.filter(id=former.id).update(is_baseline=False)
    Job.objects.filter(id=job.id).update(is_baseline=pinned)
    job.is_baseline = pinned
    record.note(member, f"{'pinned' if pinned else 'unpinned'} job {job.id} as a baseline of {job.version.model}")


def _kind(version: ModelVersion, request: Choices) -> tuple[str, bool, str]:
    """Which layers stay in float is left out, since their names change from version to version."""
    inspection = version.inspection
    precision = request.precision or (inspection.precision if inspection else "")
    return precision, bool(request.keep_float), version.other_method(request.method)
