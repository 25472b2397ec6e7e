from urllib.parse import urlsplit

from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from edgeweb.core.findings import Problem, problem, refusing_bad_values
from edgeweb.core.reports import SweepRequest
from edgeweb.jobs import times
from edgeweb.jobs.forms import DeployForm
from edgeweb.jobs.models import Job
from edgeweb.jobs.views import deploy
from edgeweb.reports import charts, comparison, ranking, sweeps
from edgeweb.teams.access import MemberRequest, member_page

_PAGE_SIZE = 25


@member_page
def all_sweeps(request: MemberRequest) -> HttpResponse:
    """The deploy form posts here to start one."""
    if request.method == "POST":
        form = DeployForm(request.auth.team, request.POST.dict())
        try:
            return redirect(sweeps.start(request.auth, _sweep_request(form, request.POST.getlist("also"))))
        except Problem as refusal:
            return deploy.form_page(request, form, refusal.findings)
    found = request.auth.team.sweeps.annotate(
        total=Count("jobs"), active=Count("jobs", filter=Q(jobs__status__in=Job.ACTIVE))
    )
    found = found.filter(total__gt=0).select_related("version__model", "created_by").order_by("-id")
    return render(
        request, "reports/sweeps.html", {"sweeps": Paginator(found, _PAGE_SIZE).get_page(request.GET.get("page"))}
    )


@member_page
@never_cache
def sweep(request: MemberRequest, sweep_id: int) -> HttpResponse:
    shown, limit, refusal = sweeps.get(request.auth.team, sweep_id), request.GET.get("limit", ""), []
    jobs = sweeps.jobs_of(shown)
    try:
        limits = ranking.read_limits(limit, jobs)
    except Problem as failure:
        limits, refusal = {}, failure.findings
    ranked = ranking.rank(jobs, limits)
    finished = [job for job, _ in ranked.entries if job.has_figures]
    context = {
        "sweep": shown,
        "ranking": ranked,
        "active": sum(job.is_active for job, _ in ranked.entries),
        "chart": charts.of_sweep(ranked),
        "comparison": len(finished) > 1 and comparison.address(finished),
        "limit": limit,
        "refusal": refusal,
    }
    return render(request, f"reports/{'standings' if request.headers.get('HX-Request') else 'sweep'}.html", context)


@member_page
@require_POST
def cancel_sweep(request: MemberRequest, sweep_id: int) -> HttpResponse:
    shown = sweeps.get(request.auth.team, sweep_id)
    sweeps.cancel(request.auth, shown)
    return redirect(shown)


@member_page
@never_cache
def compare(request: MemberRequest) -> HttpResponse:
    jobs, refusal = list[Job](), []
    try:
        # What was typed into the page's own field must not cost the jobs that were already there.
        for names in (["jobs"], ["jobs", "add"]):
            jobs = comparison.chosen(request.auth.team, [text for name in names for text in request.GET.getlist(name)])
    except Problem as failure:
        refusal = failure.findings
    except Http404:
        refusal = problem(
            "not-found", "request", "Your team has no job of that number.", "History lists them."
        ).findings
    if jobs and not refusal and request.GET.urlencode(safe=",") != urlsplit(comparison.address(jobs)).query:
        return redirect(comparison.address(jobs))
    context = {
        "columns": [
            (job, comparison.address([job, *others]), comparison.address(others))
            for job in jobs
            for others in [[other for other in jobs if other != job]]
        ],
        "ids": ",".join(str(job.id) for job in jobs),
        "comparison": jobs and comparison.compare(jobs),
        "chart": charts.of_times(jobs, list(map(times.of_runs, jobs))),
        "refusal": refusal,
    }
    return render(request, "reports/compare.html", context, status=422 if refusal else 200)


def _sweep_request(form: DeployForm, other_socs: list[str]) -> SweepRequest:
    """The form's backend, with its options and precision, is for a single deployment."""
    wanted = form.deploy_request()
    with refusing_bad_values():
        return SweepRequest(socs=[wanted.soc, *other_socs], request=wanted.model_dump(exclude={"options"}))
