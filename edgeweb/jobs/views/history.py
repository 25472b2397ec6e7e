from dataclasses import dataclass
from datetime import date
from typing import Any

from django.core.exceptions import BadRequest
from django.core.paginator import Page, Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.vary import vary_on_headers
from pydantic import ValidationError

from edgeweb.common.findings import Problem
from edgeweb.jobs import history
from edgeweb.library import search
from edgeweb.teams.access import MemberRequest, member_page
from edgeweb.teams.models import Team

PAGE_SIZE = 25


@dataclass
class _Filter:
    name: str
    label: str
    chosen: str
    choices: list[str]


@member_page
@vary_on_headers("HX-Request")
def page(request: MemberRequest) -> HttpResponse:
    try:
        wanted = history.JobFilter.model_validate(request.GET.dict())
    except ValidationError as error:
        raise BadRequest from error
    context: dict[str, Any] = {"filtered": any(wanted.model_dump().values()), "search": wanted.search}
    try:
        context["jobs"] = _page_of(request.auth.team, wanted, request.GET.get("page", ""))
    except Problem as problem:
        context["bad_date"] = problem.findings[0]
    if request.headers.get("HX-Request"):
        return render(request, "history/list.html", context)
    context["filters"] = _filters(request.auth.team, wanted)
    context["dates"] = [_date("since", "From", wanted.since), _date("until", "To", wanted.until)]
    return render(request, "history/page.html", context, status=422 if "bad_date" in context else 200)


def _page_of(team: Team, wanted: history.JobFilter, asked: str) -> Page[Any]:
    """Returns one page of matching jobs. It looks only one job past the page, since counting them all is slow."""
    number = max(int(asked), 1) if asked.isdecimal() and len(asked) < 10 else 1
    ids = list(history.matching(team, wanted).values_list("id", flat=True)[: number * PAGE_SIZE + 1])
    shown: Page[Any] = Paginator(ids, PAGE_SIZE).get_page(number)
    shown.object_list = list(history.of_team(team).filter(id__in=shown.object_list))
    return shown


def _filters(team: Team, wanted: history.JobFilter) -> list[_Filter]:
    filters = []
    for name, choices in history.choices(team).items():
        chosen = getattr(wanted, name)
        if name == "model" and chosen and chosen not in choices:
            now_called = list(team.models.filter(id__in=search.named(team, chosen)).values_list("name", flat=True))
            chosen = now_called[0] if len(now_called) == 1 else chosen
        # An address may name something that no job has, and the form must still show what is being asked.
        unused = [chosen] if chosen and chosen not in choices else []
        filters.append(_Filter(name, "SoC" if name == "soc" else name.capitalize(), chosen, choices + unused))
    return filters


def _date(name: str, label: str, value: str) -> dict[str, str]:
    """Describes a date filter. It is a text field for a value such as "yesterday", which a date picker would drop."""
    try:
        is_day = not value or date.fromisoformat(value).isoformat() == value
    except ValueError:
        is_day = False
    return {"name": name, "label": label, "value": value, "type": "date" if is_day else "text"}
