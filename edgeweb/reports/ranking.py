"""Which of a sweep's jobs to ship: the fastest that passed on hardware, or a more exact one that ties with it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from edgeweb.common.units import format_milliseconds, numbered
from edgeweb.jobs.gating import targets, times
from edgeweb.jobs.models import Job
from edgeweb.protocol import noise, output_errors, request_checks
from edgeweb.protocol.noise import Timing
from edgeweb.protocol.reports import Standing, deleted_text
from edgeweb.protocol.tolerances import EVERY_OUTPUT, Limit, limit_for, parse_limits, split_items
from edgeweb.reports.candidates import Candidate

Entry = tuple[Job, Standing]
_TimedStanding = tuple[Timing, Standing]

_NOT_HARDWARE = {"emulator": "Its time is an emulator's", "simulator": "Its time is a simulator's"}


@dataclass(frozen=True)
class Ranking:
    """A sweep's jobs in order.

    Deleted jobs have no entries but keep their ranks, so deleting one changes no other's standing.
    """

    # Those with a rank first, best first; then the others, as they were started.
    entries: list[Entry]
    limits: Mapping[str, Limit]
    deleted: list[int]
    # For each SoC whose best job is among those, a sentence that says so.
    lost_winners: dict[str, str]
    best: int | None

    @property
    def is_finished(self) -> bool:
        return not any(job.is_active for job, _ in self.entries)

    @property
    def winners(self) -> list[Entry]:
        """The best job of each SoC that has one, best first."""
        return [(job, standing) for job, standing in self.entries if standing.rank == 1]

    @property
    def has_recorded_metrics(self) -> bool:
        return any(job.recorded_metrics for job, _ in self.entries)

    @property
    def cautions(self) -> list[str]:
        ranked, cautions = [job for job, standing in self.entries if standing.rank], []
        if self.deleted and self.entries:
            # Where no SoC has a winner, `why_no_best` has these sentences.
            lost = self.lost_winners.values() if self.winners else ()
            kept = ["The others keep their ranks."] if ranked else []
            cautions.append(" ".join([deleted_text(self.deleted), *kept, *lost]))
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
        if self.best is not None:
            return ""
        if not jobs:
            return deleted_text(self.deleted) or "The sweep's jobs have been deleted."
        if self.lost_winners:
            return " ".join([*self.lost_winners.values(), "Sweep again for a recommendation."])
        none = "No remaining job" if self.deleted else "No job"
        if not on_hardware:
            return (
                f"{none if self.deleted else 'Nothing'} ran on hardware, and emulated or simulated times cannot be "
                "ranked. The errors hold all the same. Attach a device of this SoC, and sweep again."
            )
        if any(job.is_active for job in on_hardware):
            return f"{none} has passed on hardware yet."
        if any(job.has_passed for job in on_hardware):
            return f"{none} that passed on hardware is within the accuracy limit."
        doubted = [job.result for job in on_hardware if job.result and job.state == "unverified"]
        return f"{none} passed on hardware." + (f" {doubted[0].why}" if doubted else "")


def read_limits(text: str, jobs: Sequence[Job]) -> dict[str, Limit]:
    """Parses accuracy limits. One on an output that the model lacks is refused, since every job would meet it."""
    limits = parse_limits(split_items(text))
    outputs = {output.name: None for job in jobs if job.result for output in job.result.accuracy.outputs}
    if outputs:
        request_checks.require_among(sorted(limits.keys() - {EVERY_OUTPUT}), list(outputs), "output")
    return limits


def rank(jobs: Sequence[Job], limits: Mapping[str, Limit], deleted: Sequence[Candidate] = ()) -> Ranking:
    """Ranks a sweep's jobs. Without `limits`, those that the jobs were started with apply."""
    limits = limits or (_strictest(jobs[0].request.limits, jobs[0].request.loss_limits) if jobs else {})
    present, gone = {job.id: job for job in jobs}, sorted(each.job for each in deleted)
    candidates = sorted([*map(Candidate.of, jobs), *deleted], key=lambda each: each.job)
    standings = {each.job: _standing(each, present.get(each.job), limits) for each in candidates}
    queues, lost = [], {}
    for soc in dict.fromkeys(each.soc for each in candidates):
        own = [(each.timing, standings[each.job]) for each in candidates if each.soc == soc and each.timing]
        if unknown := [each.job for each in deleted if each.soc == soc and not each.is_known]:
            lost[soc] = f"The best job on {soc} may have been {numbered('deleted job', unknown)}."
            for _, standing in own:
                standing.why_not = standing.why_not or "It cannot be ranked against the deleted jobs"
            continue
        _mark_front([standing for _, standing in own])
        queues.append(queue := _in_order([pair for pair in own if not pair[1].why_not], gone))
        if queue and (winner := queue[0][1].job) in gone:
            lost[soc] = f"The best job on {soc} was job {winner}, which has been deleted."
    ranked = _merged(queues)
    is_decided = bool(ranked) and ranked[0].job in present and all(each.is_known for each in deleted)
    in_order = [*ranked, *(standing for standing in standings.values() if not standing.rank)]
    return Ranking(
        entries=[(present[standing.job], standing) for standing in in_order if standing.job in present],
        limits=limits,
        deleted=gone,
        lost_winners=lost,
        best=ranked[0].job if is_decided else None,
    )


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


def _in_order(timed: Sequence[_TimedStanding], gone: Sequence[int]) -> list[_TimedStanding]:
    """Ranks one SoC's jobs."""
    ordered, rest = list[_TimedStanding](), list(timed)
    while rest:
        ordered.append(first := _preferred(rest))
        rest = [pair for pair in rest if pair is not first]
    for place, (timing, standing) in enumerate(ordered, 1):
        tied = [each for other, each in ordered if each is not standing and noise.are_tied(timing, other)]
        standing.rank, standing.ties_with = place, [each.job for each in tied]
        if place == 1 and tied:
            standing.tie = _tie(standing, tied, gone)
    return ordered


def _merged(queues: Sequence[list[_TimedStanding]]) -> list[Standing]:
    merged = []
    while heads := [queue[0] for queue in queues if queue]:
        first = _preferred(heads)
        merged.append(first[1])
        queues = [[pair for pair in queue if pair is not first] for queue in queues]
    return merged


def _preferred(timed: Sequence[_TimedStanding]) -> _TimedStanding:
    """Returns the most exact of the jobs whose times are within noise of the fastest."""
    fastest = min((timing for timing, _ in timed), key=lambda timing: timing.median_ms)
    tied = [pair for pair in timed if noise.are_tied(fastest, pair[0])]
    return min(tied, key=lambda pair: (_error(pair[1]), -(pair[1].snr_db or 0), pair[1].p50_ms))


def _tie(best: Standing, tied: Sequence[Standing], gone: Sequence[int]) -> str:
    others = ", ".join(
        f"job {each.job} ("
        + ("deleted)" if each.job in gone else f"{each.precision}, {format_milliseconds(each.p50_ms or 0)})")
        for each in tied
    )
    faster = [each for each in tied if (each.p50_ms or 0) < (best.p50_ms or 0)]
    reason = " It is preferred for being more exact." if faster else ""
    return f"It ties with {others}: their times are within noise.{reason}"


def _error(standing: Standing) -> float:
    return math.inf if standing.max_abs is None else standing.max_abs


def _standing(candidate: Candidate, job: Job | None, limits: Mapping[str, Limit]) -> Standing:
    # An older job may have passed despite a large loss on generated inputs. That is not enough to recommend it.
    is_excused = candidate.has_excused_loss and not limits
    excuse = "It lost much on generated inputs. Give real ones, or an accuracy limit" if is_excused else ""
    return Standing(
        job=candidate.job,
        precision=candidate.precision,
        p50_ms=job.median_ms if job else candidate.timing and candidate.timing.median_ms,
        max_abs=output_errors.largest_among(candidate.outputs),
        snr_db=output_errors.least_snr(candidate.outputs),
        why_not=(_obstacle(job) if job else "") or output_errors.breach(candidate.outputs, limits) or excuse,
    )


def _obstacle(job: Job) -> str:
    if job.is_active:
        running = [stage["name"] for stage in job.stages if stage["status"] == "running"]
        return f"In the {running[0]} stage" if running else f"Waiting for {job.waiting_for or 'a worker'}"
    if not job.has_passed:
        return job.result.why if job.result else "It has no verdict"
    return _NOT_HARDWARE.get(job.ran_on, "It has no time") if targets.why_unmeasured(job) else ""
