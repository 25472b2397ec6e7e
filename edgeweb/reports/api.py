from django.http import HttpRequest, HttpResponseBase
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from edgeweb.core.files import PlainText
from edgeweb.core.findings import problem
from edgeweb.core.reports import Comparison, Skipped, Standing, SweepRequest
from edgeweb.jobs import history
from edgeweb.jobs.schemas import JobOut
from edgeweb.reports import comparison, exports, ranking, sweeps
from edgeweb.reports.models import Sweep
from edgeweb.teams.access import MemberRequest

router = Router(tags=["reports"])


class SweepOut(BaseModel):
    id: int
    finished: bool
    jobs: list[JobOut] = Field(description="Those that passed on hardware first, best first.")
    best: int | None = Field(
        description="The fastest job that passed on hardware so far, or a more exact one that ties with it."
    )
    best_by_soc: dict[str, int]
    why_no_best: str
    cautions: list[str] = Field(description="What weakens the ranking, such as generated inputs.")
    standings: list[Standing]
    skipped: list[Skipped]
    url: str

    @classmethod
    def of(cls, sweep: Sweep, request: HttpRequest, limit: str = "") -> "SweepOut":
        jobs = sweeps.jobs_of(sweep)
        ranked = ranking.rank(jobs, ranking.read_limits(limit, jobs))
        return cls(
            id=sweep.id,
            finished=ranked.is_finished,
            jobs=[JobOut.of(job, request) for job, _ in ranked.entries],
            best=next((job.id for job, _ in ranked.winners), None),
            best_by_soc={job.soc: job.id for job, _ in ranked.winners},
            why_no_best=ranked.why_no_best,
            cautions=ranked.cautions,
            standings=[standing for _, standing in ranked.entries],
            skipped=sweep.skipped,
            url=request.build_absolute_uri(sweep.get_absolute_url()),
        )


class ComparisonOut(Comparison):
    jobs: list[JobOut]
    url: str


class ExportQuery(history.JobFilter):
    format: exports.Format = "csv"
    jobs: PlainText = Field("", description="Only these, as in 12,15.")
    sweep: int | None = Field(None, ge=1, lt=2**63)
    bom: bool = Field(False, description="Starts CSV with the mark by which Excel knows UTF-8.")


@router.post("/sweeps", response={201: SweepOut})
def create_sweep(request: MemberRequest, body: SweepRequest) -> Status[SweepOut]:
    return Status(201, SweepOut.of(sweeps.start(request.auth, body), request))


@router.get("/sweeps/{int:sweep_id}", response=SweepOut)
def get_sweep(request: MemberRequest, sweep_id: int, limit: str = "") -> SweepOut:
    """`limit`, such as `30dB` or `0.01`, ranks under another accuracy limit than the sweep's own."""
    return SweepOut.of(sweeps.get(request.auth.team, sweep_id), request, limit)


@router.post("/sweeps/{int:sweep_id}/cancel", response=SweepOut)
def cancel_sweep(request: MemberRequest, sweep_id: int) -> SweepOut:
    sweeps.cancel(request.auth, sweeps.get(request.auth.team, sweep_id))
    return get_sweep(request, sweep_id)


@router.get("/comparison", response=ComparisonOut)
def compare_jobs(request: MemberRequest, jobs: str = "") -> ComparisonOut:
    """`jobs` is as in 12,15. Each is held against the first."""
    chosen = comparison.chosen(request.auth.team, [jobs])
    if not chosen:
        raise problem("no-jobs", "request", "No job is named.", "Name them as in ?jobs=12,15.")
    return ComparisonOut(
        **dict(comparison.compare(chosen)),
        jobs=[JobOut.of(job, request) for job in chosen],
        url=request.build_absolute_uri(comparison.address(chosen)),
    )


@router.get("/export")
def export_jobs(request: MemberRequest, query: Query[ExportQuery]) -> HttpResponseBase:
    """All the jobs that match, newest first."""
    jobs = history.matching(request.auth.team, query)
    if query.jobs:
        jobs = jobs.filter(id__in=[job.id for job in comparison.chosen(request.auth.team, [query.jobs])])
    if query.sweep:
        jobs = jobs.filter(sweeps=sweeps.get(request.auth.team, query.sweep))
    return exports.response(request, jobs, query.format, bom=query.bom)
