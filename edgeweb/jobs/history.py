"""Finding a team's jobs."""

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from pydantic import BaseModel

from edgeweb.core import socs
from edgeweb.core.files import PlainText
from edgeweb.jobs.models import Job
from edgeweb.teams.models import Team


class JobFilter(BaseModel):
    model: PlainText = ""
    soc: PlainText = ""
    backend: PlainText = ""
    status: PlainText = ""
    person: PlainText = ""


def of_team(team: Team) -> QuerySet[Job]:
    return team.jobs.select_related("version__model", "created_by").order_by("-id")


def get(team: Team, job_id: int) -> Job:
    """Another team's job is as absent as one that never was."""
    return get_object_or_404(of_team(team), id=job_id)


def matching(team: Team, wanted: JobFilter) -> QuerySet[Job]:
    soc = socs.find(wanted.soc)
    conditions = {
        "version__model__name": wanted.model,
        "soc": soc.id if soc else wanted.soc,
        "backend": wanted.backend.lower(),
        "status": wanted.status.lower(),
        "created_by__username": wanted.person,
    }
    return of_team(team).filter(**{field: value for field, value in conditions.items() if value})
