"""Gates are limits on a job's speed.

This module chooses a gated job's baseline, and judges its times. A gated job is refused if its time could not be
compared with the limit, as on an emulator.
"""

from dataclasses import replace

from edgeweb.common.files import NamedFile
from edgeweb.common.findings import Finding, problem
from edgeweb.fleet import registry
from edgeweb.jobs.gating import baselines, targets, times
from edgeweb.jobs.models import Artifact, Job
from edgeweb.jobs.submitting import placement
from edgeweb.library.models import ModelVersion
from edgeweb.modelfiles import shapes
from edgeweb.protocol import noise
from edgeweb.protocol.deployments import DeployRequest, Placement, Target
from edgeweb.protocol.devices import DeviceReport
from edgeweb.protocol.gates import Baseline, Gate, on_latency, on_regression
from edgeweb.protocol.metrics import P50
from edgeweb.protocol.options import JobOption
from edgeweb.protocol.results import Result
from edgeweb.storage import store
from edgeweb.teams.models import Team

_ELSEWHERE = {"emulator": "run on a virtual board", "simulator": "run on a simulator", None: "only be built"}


def require_hardware(team: Team, request: Placement, target: Target) -> None:
    """Refuses a gated job unless real hardware is online for it, so that CI fails at once instead of waiting."""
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
    """Chooses the baseline for a regression gate, and returns a target on the device that it ran on.

    If several baselines fit, the one that was pinned last decides the device.
    """
    pinned = baselines.fitting(version.model_id, targets.of_request(version, request).build)
    if not pinned:
        cause = f"{version.model} has no baseline for {request.backend} on {request.soc} at this precision and method."
        fix = "Deploy it once without --max-regression, and pin that job with `edgeweb baseline ID`."
        raise problem("no-baseline", "request", cause, fix)
    way_out = "pin a job that ran as this one would"
    usable = {device.hardware_id for device in registry.devices_of(team) if target.device in (None, device.hardware_id)}
    alike = [job for job in pinned if not targets.run_differences(job.request, request)]
    if not (within_reach := [job for job in alike or pinned if _device_of(job).hardware_id in usable]):
        baseline = (alike or pinned)[0]
        its = _device_of(baseline)
        cause = f"The baseline, job {baseline.id}, ran on {its.name} ({its.hardware_id}), and this job would not."
        raise problem("not-the-baselines-device", "request", cause, f"Use that device, or {way_out}.")
    if not alike:
        baseline = within_reach[0]
        option = targets.run_differences(baseline.request, request)[0]
        value = getattr(baseline.request, option.name)
        cause = f"The baseline, job {baseline.id}, ran with {option.phrase(value)}, and this job would not."
        raise problem("not-like-the-baseline", "request", cause, f"{_how_to_set(option, value)}, or {way_out}.")
    wanted = _device_of(within_reach[0]).hardware_id
    baseline = _likeliest([job for job in within_reach if _device_of(job).hardware_id == wanted], request)
    there = placement.place(
        team, request.model_copy(update={"device": wanted}), placement.require_backend(request.backend)
    )
    there.baseline = _figures_of(baseline)
    return there


def baseline_with_files(job: Job) -> Baseline | None:
    """Returns a gated job's baseline, with its input and output files if they still exist.

    The execute task lists those in `readable_files`, which keeps them even if the baseline is deleted.
    """
    baseline = job.target.baseline
    if baseline is None and job.request.is_gated:
        # Outputs can be compared across devices and thread counts, though times cannot.
        key, model = targets.of_job(job), job.version.model_id
        if pinned := baselines.fitting(model, key) or baselines.fitting(model, key.build):
            baseline = _figures_of(_likeliest(pinned, job.request))
    if baseline is None:
        return None
    artifacts = Artifact.objects.filter(job=baseline.job, name__in=("inputs.npz", "outputs.npz")).order_by("name")
    files = [NamedFile(name=name, sha256=sha256) for name, sha256 in artifacts.values_list("name", "file__sha256")]
    # Asking marks them as in use, so a deletion that has already listed them leaves them alone.
    if len(files) < 2 or store.lacking(job.team, [file.sha256 for file in files]):
        return baseline.model_copy(update={"inputs": None, "outputs": None})
    return baseline.model_copy(update={"inputs": files[0], "outputs": files[1]})


def baseline_for_sizes(job: Job, result: Result | None) -> Baseline | None:
    """Returns a baseline with the job's input sizes, if the chosen one has other sizes.

    The sizes are known only once the job has run.
    """
    chosen, input_shapes = job.target.baseline, result.input_shapes if result else []
    if chosen is None or not input_shapes or targets.have_same_sizes(input_shapes, chosen.input_shapes):
        return None
    sizes = shapes.sizes(input_shapes)
    pinned = baselines.fitting(job.version.model_id, replace(targets.of_job(job), input_sizes=sizes))
    return _figures_of(pinned[0]) if pinned else None


def judge(job: Job, result: Result) -> list[Gate]:
    """Returns the outcome of each gate. Call it after the job's artifacts are stored, and before its result is."""
    limit, percent, baseline = job.request.max_latency_ms, job.request.max_regression_percent, job.target.baseline
    if P50.name not in result.metrics:
        return [
            Gate(name="regression" if limit is None else "latency", passed=False, detail="The run measured no time.")
        ]
    timing = times.timing(job, result)
    gates = [] if limit is None else [on_latency(timing, limit)]
    if percent is None or baseline is None:
        return gates
    if targets.have_same_sizes(result.input_shapes, baseline.input_shapes):
        return [*gates, on_regression(timing, baseline, percent)]
    detail = (
        f"The inputs are {', '.join(result.input_shapes)}, and those of job {baseline.job} were "
        f"{', '.join(baseline.input_shapes)}, so the times cannot be compared."
    )
    return [*gates, Gate(name="regression", passed=False, detail=detail)]


def finding(gate: Gate, job: Job) -> Finding:
    """Returns the finding for a gate that did not pass."""
    if not gate.conclusive:
        return Finding(
            id="gate-undecided", owner="device", cause=gate.detail, fix=_less_noise(gate, job), stage="verify"
        )
    fix = "`edgeweb sweep` looks for a faster backend or precision. Or raise --max-latency."
    if gate.name == "regression" and (baseline := job.target.baseline):
        fix = f"`edgeweb compare {baseline.job} {job.id}` shows what changed. If it is meant, pin a new baseline."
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


def _how_to_set(option: JobOption, value: object) -> str:
    if option.kind == "bool" and value != option.default:
        return f"Use {option.flag if value else option.flag.replace('--', '--no-', 1)}"
    if option.kind == "bool" or not option.text(value):
        return f"Leave {option.flag} out"
    return f"Use {option.flag} {option.text(value)}"


def _device_of(baseline: Job) -> DeviceReport:
    assert baseline.device  # Only a job that ran on hardware can be pinned.
    return baseline.device


def _likeliest(pinned: list[Job], request: DeployRequest) -> Job:
    """Returns the first baseline that had the same inputs as the request, or else the first of all."""
    return max(pinned, key=lambda job: (job.request.shapes == request.shapes, job.request.inputs == request.inputs))


def _figures_of(baseline: Job) -> Baseline:
    timing = times.timing(baseline)
    return Baseline(
        job=baseline.id, p50_ms=timing.median_ms, wobble_ms=timing.wobble_ms, input_shapes=baseline.input_shapes
    )
