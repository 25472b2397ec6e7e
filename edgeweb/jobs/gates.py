"""A job's limits on its speed. They refuse any run whose time would not mean what its asker thinks."""

from edgeweb.core import shapes
from edgeweb.core.deployments import DeployRequest, Placement, Target
from edgeweb.core.findings import Finding, problem
from edgeweb.core.gates import Baseline, Gate
from edgeweb.core.tasks import Outcome
from edgeweb.core.units import format_milliseconds, plural
from edgeweb.fleet import registry
from edgeweb.jobs import baselines, placement
from edgeweb.jobs.models import Job
from edgeweb.library.models import ModelVersion
from edgeweb.teams.models import Team

_ELSEWHERE = {"emulator": "run on a virtual board", "simulator": "run on a simulator", None: "only be built"}


def require_hardware(team: Team, request: Placement, target: Target) -> None:
    """A gated job is refused where another would wait, so that a pipeline fails at once and says why."""
    if not request.is_gated:
        return
    if target.runs_on != "hardware":
        cause = f"A gate needs a time from hardware, and this job would {_ELSEWHERE[target.runs_on]}."
        raise problem("gate-needs-hardware", "setup", cause, f"Attach a {target.soc} device, or leave the gate out.")
    fitting = [device for device in registry.devices_of(team) if placement.matches(device, target)]
    if not any(device.state == "online" for device in fitting):
        cause = f"A gate needs a time from hardware, and {fitting[0]} is {fitting[0].state}."
        raise problem("gate-needs-hardware", "device", cause, fitting[0].advice or "Attach it again.")


def on_baselines_device(team: Team, version: ModelVersion, request: DeployRequest, target: Target) -> Target:
    baseline = baselines.find(version, request)
    if baseline is None or baseline.device is None or baseline.median_ms is None:
        cause = f"{version.model} has no baseline for {request.backend} on {request.soc} at this precision and method."
        fix = "Deploy it once without --max-regression, and pin that job with `edgeweb baseline ID`."
        raise problem("no-baseline", "request", cause, fix)
    wanted, way_out = baseline.device.hardware_id, "pin a job that ran as this one would"
    known = {device.hardware_id for device in registry.devices_of(team)}
    if wanted not in known or target.device not in (None, wanted):
        cause = f"The baseline, job {baseline.id}, ran on {baseline.device.name} ({wanted}), and this job would not."
        raise problem("not-the-baselines-device", "request", cause, f"Use that device, or {way_out}.")
    if (threads := baseline.request.threads) != request.threads:
        cause = f"The baseline, job {baseline.id}, ran on {plural(threads, 'thread')}, and this job would not."
        raise problem("not-like-the-baseline", "request", cause, f"Use --threads {threads}, or {way_out}.")
    there = placement.place(
        team, request.model_copy(update={"device": wanted}), placement.require_backend(request.backend)
    )
    there.baseline = Baseline(job=baseline.id, p50_ms=baseline.median_ms, input_shapes=baseline.input_shapes)
    return there


def judged(job: Job, outcome: Outcome) -> Outcome:
    """Fails a run that would have succeeded, and is too slow."""
    if outcome.status != "succeeded" or not (gates := _gates(job, outcome)):
        return outcome
    findings = [_finding(gate, job.target.baseline) for gate in gates if not gate.passed]
    changes = {"status": "failed", "findings": findings} if findings else {}
    return outcome.model_copy(
        update={"result": outcome.result and outcome.result.model_copy(update={"gates": gates}), **changes}
    )


def _gates(job: Job, outcome: Outcome) -> list[Gate]:
    limit, percent, baseline = job.request.max_latency_ms, job.request.max_regression_percent, job.target.baseline
    latency = outcome.result and outcome.result.latency_ms
    if not latency:
        return [Gate(name="latency", passed=False, detail="The run measured no time.")] if job.request.is_gated else []
    gates, median = [], f"The median of {format_milliseconds(latency.p50)}"
    if limit is not None:
        passed = latency.p50 <= limit
        detail = f"{median} is {'within' if passed else 'over'} the limit of {format_milliseconds(limit)}."
        gates.append(Gate(name="latency", passed=passed, detail=detail))
    own_shapes = outcome.result.input_shapes if outcome.result else []
    if baseline and shapes.sizes(own_shapes) != shapes.sizes(baseline.input_shapes):
        detail = (
            f"The inputs are {', '.join(own_shapes)}, and those of job {baseline.job} were "
            f"{', '.join(baseline.input_shapes)}, so the times cannot be compared."
        )
        gates.append(Gate(name="regression", passed=False, detail=detail))
    elif percent is not None and baseline:
        change = round((latency.p50 / baseline.p50_ms - 1) * 100, 6)
        detail = (
            f"{median} is {abs(change):.1f}% {'above' if change > 0 else 'below'} the "
            f"{format_milliseconds(baseline.p50_ms)} of job {baseline.job}; the limit is {percent:g}% above."
        )
        gates.append(Gate(name="regression", passed=change <= percent, detail=detail))
    return gates


def _finding(gate: Gate, baseline: Baseline | None) -> Finding:
    fix = "`edgeweb sweep` looks for a faster backend or precision. Or raise --max-latency."
    if gate.name == "regression" and baseline:
        fix = f"`edgeweb compare {baseline.job} ID` shows what changed. If it is meant, pin a new baseline."
    id = "latency-over-limit" if gate.name == "latency" else "latency-regressed"
    return Finding(id=id, owner="model", cause=gate.detail, fix=fix, stage="verify")
