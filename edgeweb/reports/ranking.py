"""Which of a sweep's jobs to ship: the fastest that passed on hardware, or a more exact one that ties with it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edgeweb.core import noise, requests
from edgeweb.core.noise import Timing
from edgeweb.core.reports import Standing
from edgeweb.core.tolerances import EVERY_OUTPUT, Limit, limit_for, parse_limits, split_items
from edgeweb.core.units import format_milliseconds
from edgeweb.jobs import times
from edgeweb.jobs.models import Job
from edgeweb.reports import errors

Entry = tuple[Job, Standing]

_UNREAL = {"emulator": "Its time is an emulator's", "simulator": "Its time is a simulator's"}


@dataclass(frozen=True)
class Ranking:
    # Those with a rank first, best first; then the others, as they were started.
    entries: list[Entry]
    limits: Mapping[str, Limit]

    @property
    def is_finished(self) -> bool:
        return not any(job.is_active for job, _ in self.entries)

    @property
    def winners(self) -> list[Entry]:
        """One for each SoC that has one, best first."""
        return [(job, standing) for job, standing in self.entries if standing.rank == 1]

    @property
    def cautions(self) -> list[str]:
        ranked, cautions = [job for job, standing in self.entries if standing.rank], []
        if any(job.result and job.result.generated_inputs for job in ranked):
            cautions.append(
                "The ranking rests on generated inputs, which say little about the errors on real ones. "
                "Give real samples with --inputs or --calibration."
            )
        if any(times.count(job) < noise.FEWEST_RUNS for job in ranked):
            cautions.append(f"Some times are from fewer than {noise.FEWEST_RUNS} runs, so only a wide gap counts.")
        return cautions

    @property
    def why_no_best(self) -> str:
        jobs = [job for job, _ in self.entries]
        on_hardware = [job for job in jobs if job.target.runs_on == "hardware"]
        if self.winners:
            return ""
        if not jobs:
            return "The sweep's jobs have been deleted."
        if not on_hardware:
            return (
                "Nothing ran on hardware, and emulated or simulated times cannot be ranked. "
                "The errors hold all the same. Attach a device of this SoC, and sweep again."
            )
        if any(job.is_active for job in on_hardware):
            return "No job has passed on hardware yet."
        if any(job.has_passed for job in on_hardware):
            return "No job that passed on hardware is within the accuracy limit."
        doubted = [job.result for job in on_hardware if job.result and job.state == "unverified"]
        return "No job passed on hardware." + (f" {doubted[0].why}" if doubted else "")


def read_limits(text: str, jobs: Sequence[Job]) -> dict[str, Limit]:
    """A limit on an output that the model lacks is refused, since every job would meet it."""
    limits = parse_limits(split_items(text))
    outputs = {output.name: None for job in jobs if job.result for output in job.result.accuracy.outputs}
    if outputs:
        requests.require_among(sorted(limits.keys() - {EVERY_OUTPUT}), list(outputs), "output")
    return limits


def rank(jobs: Sequence[Job], limits: Mapping[str, Limit]) -> Ranking:
    """Without `limits`, those that the jobs were started with apply."""
    limits = limits or (_strictest(jobs[0].request.limits, jobs[0].request.loss_limits) if jobs else {})
    entries = [(job, _standing(job, limits)) for job in jobs]
    timings = {job.id: times.timing(job) for job, standing in entries if not standing.why_not}
    queues = []
    for soc in dict.fromkeys(job.soc for job in jobs):
        own = [entry for entry in entries if entry[0].soc == soc]
        _mark_front([standing for job, standing in own if job.has_passed and _is_timed(job)])
        queues.append(_in_order([entry for entry in own if not entry[1].why_not], timings))
    ranked = []
    while heads := [queue[0] for queue in queues if queue]:
        ranked.append(first := _preferred(heads, timings))
        queues = [[entry for entry in queue if entry is not first] for queue in queues]
    return Ranking([*ranked, *(entry for entry in entries if entry[1].why_not)], limits)


def precision_of(job: Job) -> str:
    if known := (job.result and job.result.precision) or job.request.precision:
        return known
    return inspection.precision if (inspection := job.version.inspection) else ""


def _strictest(*given: Mapping[str, Limit]) -> dict[str, Limit]:
    merged = {}
    for name in dict.fromkeys(name for limits in given for name in limits):
        own = [limit for limits in given if (limit := limit_for(name, limits))]
        merged[name] = Limit(
            max_abs=min((each.max_abs for each in own if each.max_abs is not None), default=None),
            min_snr_db=max((each.min_snr_db for each in own if each.min_snr_db is not None), default=None),
        )
    return merged


def _mark_front(measured: Sequence[Standing]) -> None:
    points = [(each.p50_ms or 0, _error(each)) for each in measured]
    for standing, point in zip(measured, points, strict=True):
        standing.on_front = not any(
            other != point and other[0] <= point[0] and other[1] <= point[1] for other in points
        )


def _in_order(entries: Sequence[Entry], timings: Mapping[int, Timing]) -> list[Entry]:
    """Ranks one SoC's jobs."""
    ordered, rest = list[Entry](), list(entries)
    while rest:
        ordered.append(first := _preferred(rest, timings))
        rest = [entry for entry in rest if entry is not first]
    for place, (job, standing) in enumerate(ordered, 1):
        tied = [
            each for other, each in ordered if other is not job and noise.are_tied(timings[job.id], timings[other.id])
        ]
        standing.rank, standing.ties_with = place, [each.job for each in tied]
        if place == 1 and tied:
            standing.tie = _tie(standing, tied)
    return ordered


def _preferred(entries: Sequence[Entry], timings: Mapping[int, Timing]) -> Entry:
    """The most exact of those whose times cannot be told from the fastest."""
    fastest = min((timings[job.id] for job, _ in entries), key=lambda timing: timing.median_ms)
    tied = [entry for entry in entries if noise.are_tied(fastest, timings[entry[0].id])]
    return min(tied, key=lambda entry: (_error(entry[1]), -(entry[1].snr_db or 0), entry[1].p50_ms))


def _tie(best: Standing, tied: Sequence[Standing]) -> str:
    others = ", ".join(f"job {each.job} ({each.precision}, {format_milliseconds(each.p50_ms or 0)})" for each in tied)
    faster = [each for each in tied if (each.p50_ms or 0) < (best.p50_ms or 0)]
    reason = " It is preferred for being more exact." if faster else ""
    return f"It ties with {others}: their times are within noise.{reason}"


def _error(standing: Standing) -> float:
    return math.inf if standing.max_abs is None else standing.max_abs


def _standing(job: Job, limits: Mapping[str, Limit]) -> Standing:
    return Standing(
        job=job.id,
        precision=precision_of(job),
        p50_ms=job.median_ms,
        max_abs=errors.largest(job.result),
        snr_db=errors.least_snr(job.result),
        why_not=_obstacle(job) or errors.breach(job.result, limits),
    )


def _obstacle(job: Job) -> str:
    if job.is_active:
        running = [stage["name"] for stage in job.stages if stage["status"] == "running"]
        return f"In the {running[0]} stage" if running else f"Waiting for {job.waiting_for or 'a worker'}"
    if not job.has_passed:
        return job.result.why if job.result else "It has no verdict"
    return "" if _is_timed(job) else _UNREAL.get(job.ran_on, "It has no time")


def _is_timed(job: Job) -> bool:
    return job.ran_on == "hardware" and job.median_ms is not None
