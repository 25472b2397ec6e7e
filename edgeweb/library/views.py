from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from pydantic import ValidationError

from edgeweb.common.findings import Problem, invalid_request
from edgeweb.library import sample, search, versions
from edgeweb.library.api import Annotation
from edgeweb.library.models import ModelVersion
from edgeweb.teams.access import MemberRequest, member_page

_PAGE_SIZE = 25
_LONGEST_SEARCH = 255
_RECENT_JOBS = 10


@member_page
def models(request: MemberRequest) -> HttpResponse:
    team, typed = request.auth.team, request.GET.get("search", "")[:_LONGEST_SEARCH].replace("\0", "").strip()
    matches = search.matching(versions.latest(team), typed, team=team)
    page = Paginator(matches, _PAGE_SIZE).get_page(request.GET.get("page"))
    ids = [id for match in page for id in (match.id, match.noted_in) if id]
    shown = versions.of_team(team).select_related("uploaded_by").in_bulk(ids)
    rows = [(shown[match.id], shown.get(match.noted_in)) for match in page if match.id in shown]
    return render(request, "library/list.html", {"page": page, "rows": rows, "search": typed})


@member_page
def version(request: MemberRequest, version_id: int) -> HttpResponse:
    shown = versions.get_or_refused(request.auth.team, version_id)
    if shown.status == ModelVersion.Status.REFUSED:
        return render(request, "library/refused.html", {"version": shown})
    entered, refusal = {"name": shown.model.name, "notes": shown.notes}, []
    if request.method == "POST":
        entered = {field: request.POST.get(field, old).replace("\r\n", "\n") for field, old in entered.items()}
        try:
            versions.annotate(shown, **Annotation(**entered).model_dump())
        except ValidationError as error:
            refusal = invalid_request(error.errors()).findings
        except Problem as problem:
            refusal = problem.findings
        else:
            messages.success(request, "The name and notes are saved.")
            return redirect(shown)
    siblings = shown.model.versions.defer("inspection_data")
    context = {
        "version": shown,
        "parts": shown.ordered_parts,
        "versions": siblings.select_related("uploaded_by").order_by("-number"),
        "jobs": shown.jobs.select_related("created_by").order_by("-id")[:_RECENT_JOBS],
        "entered": entered,
        "refusal": refusal,
    }
    return render(request, "library/version.html", context, status=422 if refusal else 200)


@member_page
def sample_model(request: MemberRequest) -> HttpResponse:
    """Serves the sample model, which the deploy page uploads like any other file."""
    return HttpResponse(sample.onnx_bytes(), content_type="application/octet-stream")
