"""Deleting jobs, models and data sets, by hand or by a team's retention, and freeing the files that nothing uses."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import F, Min, Q, QuerySet, RestrictedError
from django.db.models.functions import Coalesce
from django.dispatch import Signal
from django.utils import timezone

from edgeweb.common.findings import Finding, problem
from edgeweb.common.units import plural
from edgeweb.jobs.models import Artifact, DeletedJob, Job, Task
from edgeweb.jobs.search_index import index as search_index
from edgeweb.library import versions
from edgeweb.library.datasets import versions as dataset_versions
from edgeweb.library.models import DatasetFile, DatasetVersion, ModelVersion, RefusedUpload, VersionFile
from edgeweb.protocol.backends import TUNING_RECORDS
from edgeweb.protocol.deployments import FILE_ROLES
from edgeweb.protocol.tasks import TeamIds
from edgeweb.storage import store, trash
from edgeweb.storage.models import Piece
from edgeweb.teams import record
from edgeweb.teams.models import Event, Member, Team

# For files that were sent and never named in a job or a model, and for the findings of a refused upload.
_UNUSED_FOR = timedelta(days=2)
_BATCH = 500

# Sent with `jobs`, a query set, inside the transaction that is about to delete them.
deleting_jobs = Signal()


def delete_job(member: Member, job: Job) -> int:
    """Deletes a finished job, and returns the number of bytes freed."""
    if not (member.is_admin or job.created_by_id == member.user_id):
        raise PermissionDenied("Only whoever started a job, or an admin, can delete it.")
    if job.is_active:
        raise problem("job-not-finished", "request", f"Job {job.id} has not finished.", "Cancel it first.")
    with transaction.atomic():
        files = _remove(member.team, Job.objects.filter(id=job.id))
        record.note(member, f"deleted job {job.id}")
    search_index.purge()
    return _free(member.team, timezone.now(), files)


def may_delete_version(member: Member, version: ModelVersion) -> bool:
    """Whether the member is an admin, or uploaded the version and started all its jobs, which are deleted too."""
    is_theirs = member.may_change and version.uploaded_by_id == member.user_id
    return member.is_admin or (is_theirs and not version.jobs.exclude(created_by=member.user).exists())


def delete_version(member: Member, version: ModelVersion) -> int:
    """Deletes a version with its jobs, and returns the number of bytes freed."""
    if version.status == ModelVersion.Status.REFUSED:
        member.team.refused_uploads.filter(id=version.id).delete()
        return 0  # Only its findings were left.
    if not may_delete_version(member, version):
        raise PermissionDenied("Only an admin can delete a model that is another's, or that another's job has used.")
    in_use = problem(
        "model-in-use", "request", f"A worker has yet to finish with {version}.", "Wait, or cancel its jobs."
    )
    if version.tasks.exclude(state=Task.State.DONE).exists():
        raise in_use
    try:
        with transaction.atomic():
            files = {file.sha256 for file in version.named_files}
            files |= _remove(member.team, version.jobs.exclude(status__in=Job.ACTIVE))
            versions.remove(version)
            record.note(member, f"deleted {version} and its jobs")
    except RestrictedError:  # A job has just been started.
        raise in_use from None
    search_index.purge()
    return _free(member.team, timezone.now(), files)


def may_delete_dataset(member: Member, version: DatasetVersion) -> bool:
    return member.is_admin or (member.may_change and version.uploaded_by_id == member.user_id)


def delete_dataset(member: Member, version: DatasetVersion) -> int:
    """Deletes a data set's version, and returns the number of bytes freed. Its jobs stay, with the files they used."""
    if not may_delete_dataset(member, version):
        raise PermissionDenied("Only whoever uploaded a data set, or an admin, can delete it.")
    with transaction.atomic():
        _tell_workers(member.team)
        files = dataset_versions.remove(version)
        record.note(member, f"deleted the data set {version}")
    return _free(member.team, timezone.now(), files)


def discard_refused(version: ModelVersion, findings: list[Finding]) -> None:
    """Deletes a version that its inspection refused. Call it in the transaction that ends the inspection."""
    team, files = version.model.team, {file.sha256 for file in version.named_files}
    _tell_workers(team)
    versions.refuse(version, findings)
    # A file that has been offered again since is about to be named, perhaps with the weights that were missing.
    transaction.on_commit(lambda: _free(team, version.created_at, files), robust=True)


def expired(team: Team, before: datetime) -> QuerySet[Job]:
    """Returns the jobs that retention deletes. Baselines and jobs with tuning records stay, for later jobs."""
    return team.jobs.filter(finished_at__lt=before).exclude(artifacts__name=TUNING_RECORDS).exclude(is_baseline=True)


def apply_retention() -> None:
    RefusedUpload.objects.filter(refused_at__lt=timezone.now() - _UNUSED_FOR).delete()
    for team in Team.objects.all():
        if team.keep_days:
            old = expired(team, timezone.now() - timedelta(days=team.keep_days))
            while batch := list(old.values_list("id", flat=True)[:_BATCH]):
                with transaction.atomic():
                    _remove(team, Job.objects.filter(id__in=batch))
                    Event.objects.create(team=team, person="Retention", action=f"deleted {plural(len(batch), 'job')}")
    search_index.purge()
    for team in Team.objects.all():
        _free(team, timezone.now() - min(_UNUSED_FOR, timedelta(days=team.keep_days or _UNUSED_FOR.days)))


def gone(asked: TeamIds) -> TeamIds:
    """Returns those of the ids that the team no longer has: all of them, if the team itself is deleted."""
    teams = [id for id, key in Team.objects.values_list("id", "key") if key.hex == asked.team]
    jobs = Job.objects.filter(team__in=teams, id__in=asked.jobs).values_list("id", flat=True)
    kept = ModelVersion.objects.filter(model__team__in=teams, id__in=asked.versions).values_list("id", flat=True)
    return TeamIds(team=asked.team, jobs=sorted({*asked.jobs} - {*jobs}), versions=sorted({*asked.versions} - {*kept}))


def _tell_workers(team: Team) -> None:
    """Raises the team's count of deletions. A worker that sees it change asks what was deleted."""
    Team.objects.filter(id=team.id).update(deletions=F("deletions") + 1)


def _remove(team: Team, jobs: QuerySet[Job]) -> set[str]:
    """Deletes the jobs, and returns the hashes of the files that they used."""
    _tell_workers(team)
    hashes = set(Artifact.objects.filter(job__in=jobs).values_list("file__sha256", flat=True))
    hashes |= _readable_by(Task.objects.filter(job__in=jobs))
    ids = list(jobs.values_list("id", flat=True))
    DeletedJob.objects.bulk_create([DeletedJob(id=id, team=team) for id in ids], _BATCH, ignore_conflicts=True)
    deleting_jobs.send(Job, jobs=jobs)
    jobs.delete()
    return hashes


def _free(team: Team, unused_since: datetime, among: Collection[str] | None = None) -> int:
    """Deletes the team's files that nothing uses, and returns the number of bytes freed."""
    active = Task.objects.filter(Q(version__model__team=team) | Q(dataset__dataset__team=team)).exclude(
        state=Task.State.DONE
    )
    # Nothing refers to a worker's uploads until its task ends, so files newer than a running task stay.
    started = Min(Coalesce("job__started_at", "dataset__created_at"))
    oldest = active.filter(state=Task.State.RUNNING).aggregate(start=started)["start"]
    idle = team.files.filter(used_at__lt=min(unused_since, oldest or unused_since))
    for users in (Artifact, VersionFile, DatasetFile, Piece):
        idle = idle.exclude(id__in=users.objects.values("file"))
    candidates = [file for file in idle.iterator() if among is None or file.sha256 in among]
    needed = _readable_by(active) | _samples_of(team) if candidates else set()
    freed = 0
    pieces: set[str] = set()
    for file in candidates:
        with transaction.atomic():
            # Checked again under the row's lock, since the file may have been used after it was listed.
            if file.sha256 not in needed and idle.filter(id=file.id, used_at=file.used_at).update(used_at=file.used_at):
                pieces.update(file.pieces.values_list("file__sha256", flat=True))
                store.delete(file)
                freed += 0 if file.is_joined else file.size
    if pieces:
        return freed + _free(team, unused_since, pieces)
    trash.scrub_database()
    return freed


def _readable_by(tasks: QuerySet[Task]) -> set[str]:
    return {sha256 for hashes in tasks.values_list("readable_files", flat=True) for sha256 in hashes}


def _samples_of(team: Team) -> set[str]:
    """Returns the hashes of the sample files that the team's jobs need in order to run again."""
    lists = team.jobs.values_list(*(f"request_data__{role}" for role in FILE_ROLES)).iterator()
    return {file["sha256"] for roles in lists for files in roles for file in files or ()}
