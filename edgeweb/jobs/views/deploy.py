"""The deploy page, and the parts of it that are drawn again as the form changes."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from edgeweb.core.deployments import Placement
from edgeweb.core.findings import Finding, Problem
from edgeweb.jobs import capacity, history, placement
from edgeweb.jobs.forms import DeployForm
from edgeweb.jobs.submit import submit
from edgeweb.library import versions
from edgeweb.teams.access import MemberRequest, member_page

_RECENT_JOBS = 5


@member_page
def page(request: MemberRequest) -> HttpResponse:
    if not request.auth.may_change:
        return redirect("history")
    form = DeployForm(request.auth.team, (request.POST or request.GET).dict())
    if request.method != "POST":
        return form_page(request, form, [])
    try:
        return redirect(submit(request.auth, form.deploy_request()))
    except Problem as problem:
        return form_page(request, form, problem.findings)


def form_page(request: MemberRequest, form: DeployForm, refusal: list[Finding]) -> HttpResponse:
    context = _context(request, form) | {"refusal": refusal, "jobs": history.of_team(request.auth.team)[:_RECENT_JOBS]}
    return render(request, "deploy/page.html", context, status=422 if refusal else 200)


@member_page
def part(request: MemberRequest, template: str) -> HttpResponse:
    return render(request, template, _context(request, DeployForm(request.auth.team, request.GET.dict())))


@member_page
def preview_placement(request: MemberRequest) -> HttpResponse:
    form = DeployForm(request.auth.team, request.GET.dict())
    return render(request, "deploy/placement.html", _preview(request, form))


def _context(request: MemberRequest, form: DeployForm) -> dict[str, Any]:
    return {"form": form, "progress": form.version and versions.progress(form.version), **_preview(request, form)}


def _preview(request: MemberRequest, form: DeployForm) -> dict[str, Any]:
    """Where the job would run, or what stands in its way."""
    try:
        wanted = form.placement()
        backend = placement.require_backend(wanted.backend)
        placement.settle_options(backend, wanted.options)
        if form.version and (inspection := form.version.inspection):
            placement.require_format(backend, inspection)
            if wanted.soc in backend.socs:
                placement.require_chip(wanted, inspection)
                method = form.signature.method if form.signature else None
                placement.require_arithmetic(backend, wanted, inspection.as_run_by(method))
    except Problem as problem:
        return {"obstacles": problem.findings}
    try:
        target = placement.place(form.team, wanted, backend)
    except Problem as problem:
        return {"obstacles": problem.findings, "can_build": _can_build(form, wanted)}
    passed_over = placement.passed_over(form.team, wanted, backend) if target.runs_on == "simulator" else ""
    return {"target": target, "passed_over": passed_over, "forecast": capacity.forecast(request.auth, wanted, target)}


def _can_build(form: DeployForm, wanted: Placement) -> bool:
    try:
        build_only = wanted.model_copy(update={"run_on": "none"})
        placement.place(form.team, build_only, placement.require_backend(wanted.backend))
    except Problem:
        return False
    return True
