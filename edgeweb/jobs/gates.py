"""A job's limits on its speed. They refuse any run whose time would not mean what its asker thinks."""

from edgeweb.core import noise, shapes
from edgeweb.core.deployments import DeployRequest, Placement, Target
from edgeweb.core.files import NamedFile
from edgeweb.core.findings import Finding, problem
from edgeweb.core.gates import Baseline, Gate, on_latency, on_regression
from edgeweb.core.results import Result
from edgeweb.core.units import plural
from edgeweb.fleet import registry
from edgeweb.jobs import baselines, placement, times
from edgeweb.jobs.models import Artifact, Job
from edgeweb.library.models import ModelVersion
from edgeweb.storage import store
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
    there.baseline = _figures_of(baseline)
    return there


def baseline_with_files(job: Job) -> Baseline | None:
    """For a gated job's execute task, whose `readable_files` then keep the files if the baseline is deleted."""
    baseline = job.target.baseline
    if baseline is None and job.request.is_gated and (pinned := baselines.find(job.version, job.request)):
        baseline = _figures_of(pinned)
    if baseline is None:
        return None
    artifacts = Artifact.objects.filter(job=baseline.job, name__in=("inputs.npz", "outputs.npz")).order_by("name")
    files = [NamedFile(name=name, sha256=sha256) for name, sha256 in artifacts.values_list("name", "file__sha256")]
    # Asking marks them as in use, so a deletion that has already listed them leaves them alone.
    if len(files) < 2 or store.lacking(job.team, [file.sha256 for file in files]):
        return baseline.model_copy(update={"inputs": None, "outputs": None})
    return baseline.model_copy(update={"inputs": files[0], "outputs": files[1]})


def judge(job: Job, result: Result) -> list[Gate]:
    """The job's artifacts are stored, and its result is not yet."""
    limit, percent, baseline = job.request.max_latency_ms, job.request.max_regression_percent, job.target.baseline
    if not result.latency_ms:
        return [
            Gate(name="regression" if limit is None else "latency", passed=False, detail="The run measured no time.")
        ]
    timing = times.timing(job, result.latency_ms)
    gates = [] if limit is None else [on_latency(timing, limit)]
    if percent is None or baseline is None:
        return gates
    if shapes.sizes(result.input_shapes) == shapes.sizes(baseline.input_shapes):
        return [*gates, on_regression(timing, baseline, percent)]
    detail = (
        f"The inputs are {', '.join(result.input_shapes)}, and those of job {baseline.job} were "
        f"{', '.join(baseline.input_shapes)}, so the times cannot be compared."
    )
    return [*gates, Gate(name="regression", passed=False, detail=detail)]


def finding(gate: Gate, job: Job) -> Finding:
    """For a gate that did not pass."""
    if not gate.conclusive:
        return Finding(
            id="gate-undecided", owner="device", cause=gate.detail, fix=_less_noise(gate, job), stage="verify"
        )
    fix = "`edgeweb sweep` looks for a faster backend or precision. Or raise --max-latency."
    if gate.name == "regression" and (baseline := job.target.baseline):
        fix = f"`edgeweb compare {baseline.job} ID` shows what changed. If it is meant, pin a new baseline."
    id = "latency-over-limit" if gate.name == "latency" else "latency-regressed"
    return Finding(id=id, owner="model", cause=gate.detail, fix=fix, stage="verify")


def _less_noise(gate: Gate, job: Job) -> str:
    baseline, percent = job.target.baseline, job.request.max_regression_percent
    if gate.name == "regression" and baseline and percent is not None:
        if percent <= 100 * noise.BETWEEN_RUNS:
            return (
                f"Two runs of one build differ by up to {noise.BETWEEN_RUNS:.0%}, so set --max-regression above that."
            )
        if baseline.wobble_ms >= baseline.limit_ms(percent) - baseline.p50_ms:
            return (
                f"The baseline's own times vary by ±{baseline.wobble_ms / baseline.p50_ms:.0%}. Deploy its version "
                "again with more --runs on an idle device, and pin that job. Or raise --max-regression."
            )
    return f"Run it again with more --runs on an idle device, or raise --max-{gate.name}."


def _figures_of(baseline: Job) -> Baseline:
    timing = times.timing(baseline)
    return Baseline(
        job=baseline.id, p50_ms=timing.median_ms, wobble_ms=timing.wobble_ms, input_shapes=baseline.input_shapes
    )
