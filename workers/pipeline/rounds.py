"""A gated job measures again while its times cannot tell which side of a limit it is on."""

import time
from collections.abc import Sequence

from edgeweb.core import gates, noise, shapes
from edgeweb.core.units import format_milliseconds, plural
from workers.backends.protocol import MAX_RUNS
from workers.devices.base import Payload
from workers.host.context import Context
from workers.pipeline.running import Bench, Ran, times_of

MOST_ROUNDS = 15
# One start of the runner can be slow from its first run to its last, on a slow core or beside another program.
_ROUNDS_TO_FAIL = 3
# No round begins after this many times the job's measuring limit.
_PATIENCE = 10


def measure(bench: Bench, first: Ran, displaced: Sequence[Payload] | None, context: Context) -> list[Ran]:
    """Returns every round, of which `first` is the first. `displaced` is its build, if that is no longer installed."""
    rounds, deadline = [first], time.monotonic() + _PATIENCE * bench.request.measuring_seconds
    while first.report and bench.request.is_gated:
        times = times_of(rounds)
        timing = noise.timing(times, len(rounds))
        sides = _sides(bench, timing)
        if ("over" in sides and len(rounds) >= _ROUNDS_TO_FAIL) or sides <= {"under"}:
            break
        so_far = f"The median is {format_milliseconds(timing.median_ms)} after {plural(len(times), 'run')}"
        if len(rounds) == MOST_ROUNDS or time.monotonic() > deadline or len(times) + bench.request.run_count > MAX_RUNS:
            context.log(f"{so_far}, and a gate measures no longer than this")
            break
        doubt = "which one slow start could explain" if "over" in sides else "too near a gate's limit to tell"
        context.log(f"{so_far}, {doubt}. Measuring again")
        if displaced and len(rounds) == 1:
            bench.install_over(displaced, {})
        rounds.append(bench.run(context))
    return rounds


def _sides(bench: Bench, timing: noise.Timing) -> set[gates.Side]:
    """The side of each limit that the job is on."""
    request, target, sides = bench.request, bench.attempt.assignment.target, set()
    assert target
    if request.max_latency_ms is not None:
        # One round does not show how much two starts differ.
        sides.add(gates.side_of(request.max_latency_ms, timing, noise.margin(timing, noise.Timing(0, 0))))
    baseline, percent = target.baseline, request.max_regression_percent
    if baseline and percent is not None:
        if shapes.sizes(bench.plan.result.input_shapes) != shapes.sizes(baseline.input_shapes):
            return set()  # The gate fails whatever the times are.
        sides.add(gates.side_of(baseline.limit_ms(percent), timing, noise.margin(baseline.timing, timing)))
    return sides
