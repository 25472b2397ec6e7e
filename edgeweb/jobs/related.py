"""The jobs that a job was made from, and those that were made from it."""

from dataclasses import dataclass

from edgeweb.jobs.models import Job

_GENERATIONS = 3  # As from a job to its trace, to the one that keeps layers in float, to its trace.
_MOST_DERIVED = 12


@dataclass(frozen=True)
class Related:
    deleted_origin: int | None  # The job before the first of `jobs`, if it has been deleted.
    jobs: list[Job]  # Oldest first, with the job itself. Empty if it has no relatives.
    more: int


def of(job: Job) -> Related:
    jobs = job.team.jobs.select_related("version")
    line, deleted_origin = [job], None
    while (origin_id := line[0].origin_id) and len(line) <= _GENERATIONS:
        if (origin := jobs.filter(id=origin_id).first()) is None:
            deleted_origin = origin_id
            break
        line.insert(0, origin)
    derived = _derived_ids(job.id)
    line += jobs.filter(id__in=derived[-_MOST_DERIVED:]).order_by("id")
    return Related(
        deleted_origin, line if len(line) > 1 or deleted_origin else [], max(len(derived) - _MOST_DERIVED, 0)
    )


def _derived_ids(job_id: int) -> list[int]:
    found, parents = list[int](), [job_id]
    for _ in range(_GENERATIONS):
        if not (parents := list(Job.objects.filter(origin_id__in=parents).values_list("id", flat=True))):
            break
        found += parents
    return sorted(found)
