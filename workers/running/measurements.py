"""Turns a runner's report into a result."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgeweb.common.units import plural
from edgeweb.protocol.deployments import DeployRequest
from edgeweb.protocol.results import Latency, OperatorTime, Result
from workers.runner.protocol import MAX_RUNS, Report

_OPERATORS_SHOWN = 15
_LONGEST_NAME = 200


def record(result: Result, report: Report, times: Sequence[float], request: DeployRequest) -> None:
    """Puts latency and memory in `result`. `times` has the report's own samples, and then those of later rounds."""
    samples, made = np.array(times), len(report.samples_ms)
    p50, p90, p99 = np.percentile(samples, [50, 90, 99]).round(6)
    result.latency_ms = Latency(
        p50=p50, p90=p90, p99=p99, min=samples.min(), max=samples.max(), mean=samples.mean(), count=len(samples)
    )
    result.load_ms, result.first_run_ms = report.load_ms, report.first_run_ms
    result.peak_memory_bytes = report.peak_memory_bytes or None
    if made == MAX_RUNS < request.run_count:
        result.notes.append(f"A job measures at most {MAX_RUNS:,} runs.")
    elif made < request.run_count:
        result.notes.append(
            f"Measuring stopped at its limit of {request.measuring_seconds:g} s, after {made:,} of "
            f"{plural(request.run_count, 'run')}. --max-seconds raises the limit."
        )


def slowest(operators: list[OperatorTime], types: Mapping[str, str]) -> list[OperatorTime]:
    total = sum(operator.ms for operator in operators) or 1
    return [
        OperatorTime(
            name=each.name[:_LONGEST_NAME],
            type=(each.type or types.get(each.name, ""))[:_LONGEST_NAME],
            ms=each.ms,
            share=each.ms / total,
        )
        for each in sorted(operators, key=lambda each: (-each.ms, each.name))[:_OPERATORS_SHOWN]
    ]
