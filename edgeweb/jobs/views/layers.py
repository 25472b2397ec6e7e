from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from edgeweb.common.findings import Problem
from edgeweb.jobs import history
from edgeweb.jobs.models import Job
from edgeweb.jobs.submitting import layers
from edgeweb.jobs.views.deleted import job_page
from edgeweb.teams.access import MemberRequest, member_page


@member_page
@require_POST
@job_page
def trace(request: MemberRequest, job_id: int) -> HttpResponse:
    job = history.get(request.auth.team, job_id)
    try:
        return redirect(layers.trace(request.auth, job))
    except Problem as problem:
        return _back_to(job, request, f"{problem} {problem.findings[0].fix}")


@member_page
@require_POST
@job_page
def keep_float(request: MemberRequest, job_id: int) -> HttpResponse:
    job, names = history.get(request.auth.team, job_id), request.POST.getlist("layer")
    if not (names or job.request.keep_float):
        return _back_to(job, request, "Tick the layers to keep in float first.")
    try:
        return redirect(layers.keep_float(request.auth, job, names))
    except Problem as problem:
        return _back_to(job, request, f"{problem} {problem.findings[0].fix}")


def _back_to(job: Job, request: MemberRequest, reason: str) -> HttpResponse:
    messages.error(request, reason)
    return redirect(job)
