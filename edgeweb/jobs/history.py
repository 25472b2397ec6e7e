"""Finding a team's jobs."""

from typing import Any, Literal, get_args

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.shortcuts import get_object_or_404
from pydantic import BaseModel, Field

from edgeweb.core import socs
from edgeweb.core.files import PlainText
from edgeweb.core.results import Verdict
from edgeweb.jobs import search_words
from edgeweb.jobs.models import Job
from edgeweb.library.models import ModelVersion
from edgeweb.teams.models import Team
from edgeweb.web.ids import is_id

_MOST_WORDS = 10
_FEW_JOBS = 500
# Steps through an index from each value to the next. DISTINCT would read an entry for every job.
_USED_VALUES = """
    WITH RECURSIVE used(value) AS (
        SELECT MIN({column}) FROM jobs_job WHERE team_id = %s
        UNION ALL
        SELECT (SELECT MIN({column}) FROM jobs_job WHERE team_id = %s AND {column} > used.value)
        FROM used WHERE value IS NOT NULL
    )
    SELECT value FROM used WHERE value IS NOT NULL
"""


class JobFilter(BaseModel):
    model: PlainText = ""
    soc: PlainText = ""
    backend: PlainText = ""
    status: PlainText = ""
    verdict: PlainText = Field("", description="`pass`, `fail` or `unverified`.")
    person: PlainText = ""
    search: PlainText = Field("", description="Words, each of which must be in the job somewhere; or its number.")


def of_team(team: Team) -> QuerySet[Job]:
    return team.jobs.select_related("version__model", "created_by").order_by("-id")


def get(team: Team, job_id: int) -> Job:
    """Another team's job is as absent as one that never was."""
    return get_object_or_404(of_team(team), id=job_id)


def matching(team: Team, wanted: JobFilter) -> QuerySet[Job]:
    soc = socs.find(wanted.soc)
    conditions = {
        "soc": soc.id if soc else wanted.soc,
        "backend": wanted.backend.lower(),
        "status": wanted.status.lower(),
        "verdict": wanted.verdict.lower(),
    }
    jobs = of_team(team).filter(**{field: value for field, value in conditions.items() if value})
    if wanted.model:
        jobs = jobs.filter(_of_model(team, wanted.model))
    if wanted.person:
        jobs = jobs.filter(created_by=Subquery(User.objects.filter(username=wanted.person).values("id")))
    return jobs.filter(*(_mentioning(team, word) for word in wanted.search.split()[:_MOST_WORDS]))


def choices(team: Team) -> dict[str, list[str]]:
    """For each filter, the values that some job has."""
    deployed = team.models.filter(Exists(Job.objects.filter(version__model=OuterRef("id"))))
    people = User.objects.filter(id__in=_used(team, "created_by_id"))
    return {
        "model": sorted(deployed.values_list("name", flat=True)),
        "soc": _used(team, "soc"),
        "backend": _used(team, "backend"),
        "verdict": list(get_args(Verdict)),
        "status": list(Job.Status.values),
        "person": sorted(people.values_list("username", flat=True)),
    }


def _used(team: Team, column: Literal["soc", "backend", "created_by_id"]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(_USED_VALUES.format(column=column), [team.id, team.id])
        return [value for (value,) in cursor.fetchall()]


def _of_model(team: Team, name: str) -> Q:
    """The database goes from the newest job back until it has a page, which for a rare model is all the way."""
    own = Q(version__in=ModelVersion.objects.filter(model__team=team, model__name=name))
    few = list(Job.objects.filter(own).values_list("id", flat=True)[: _FEW_JOBS + 1])
    return own if len(few) > _FEW_JOBS else Q(id__in=few)


def _mentioning(team: Team, word: str) -> Q:
    number = word.removeprefix("#")
    is_number = is_id(number)
    if is_number and word.startswith("#"):
        return Q(id=int(number))
    versions = ModelVersion.objects.filter(Q(model__name__icontains=word) | Q(notes__icontains=word), model__team=team)
    people = User.objects.filter(username__icontains=word)
    anywhere = search_words.containing(word) | Q(version__in=versions) | Q(created_by__in=people)
    return anywhere | Q(id=int(number)) if is_number else anywhere
