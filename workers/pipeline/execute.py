"""The execute task: check, push, run and verify, on the device that the server leased."""

import contextlib
import json
from pathlib import Path

from edgeweb.core import environment
from edgeweb.core.deployments import DeployRequest
from edgeweb.core.devices import DeviceReport
from edgeweb.core.findings import Problem, problem
from edgeweb.core.results import Result
from edgeweb.core.units import format_milliseconds, format_size
from workers.backends import protocol, registry
from workers.devices.base import Payload
from workers.devices.workspace import Workspace
from workers.frameworks.messages import OUTPUTS
from workers.host.context import Context
from workers.host.locks import quiet_machine
from workers.pipeline import bundle, measurements
from workers.pipeline.attempt import Attempt
from workers.pipeline.plan import Plan
from workers.pipeline.verify import verify
from workers.preflight import checks


def execute(attempt: Attempt) -> None:
    assignment = attempt.assignment
    assert assignment.request
    assert assignment.device
    plan = Plan.model_validate(assignment.handover)
    result = attempt.outcome.result = plan.result
    # The workspace outlives its first stage, and its lines belong to whichever one is running.
    label = "check"
    device_context = Context(lambda line: attempt.reporter.log(label, line), attempt.reporter.stop)
    with contextlib.ExitStack() as held:
        with attempt.stage("check") as step:
            device = attempt.inventory.get(assignment.device)
            step.context.log(f"The device is {device.report.name} ({assignment.device}): {device.report.platform}")
            payloads = _payloads(attempt, plan)
            workspace = held.enter_context(Workspace(device, assignment.team, device_context))
            _check(attempt, plan, payloads, workspace, device.report, step.context)
        label = "push"
        with attempt.stage("push") as step:
            result.pushed_bytes = workspace.install(payloads)
            step.hits.append(result.pushed_bytes == 0)
        label = "run"
        with attempt.stage("run") as step:
            with quiet_machine(step.context) if device.report.transport == "host" else contextlib.nullcontext():
                _run(workspace, plan, assignment.request)
            _collect(attempt, workspace, assignment.request, result, step.context)
    with attempt.stage("verify") as step:
        verify(attempt, plan, attempt.scratch / OUTPUTS, result, step.context)


def _payloads(attempt: Attempt, plan: Plan) -> list[Payload]:
    sources = [(file, attempt.files.fetch(file)) for file in plan.files]
    return [
        Payload(file.name, source, file.sha256, source.stat().st_size, bundle.is_program(file.name, plan.command))
        for file, source in sources
    ]


def _check(
    attempt: Attempt, plan: Plan, payloads: list[Payload], workspace: Workspace, device: DeviceReport, context: Context
) -> None:
    assert device.platform
    to_push = sum(payload.size for payload in workspace.missing(payloads))
    needed, free = to_push + attempt.files.fetch(plan.reference_outputs).stat().st_size, workspace.free_bytes()
    files = {payload.path: payload.source for payload in payloads}
    if findings := checks.findings(files, device.platform, needed, free):
        raise Problem(*findings)
    context.log("The bundle's architecture and C library suit the device")
    space = "Free space is not checked" if free is None else f"The device has {format_size(free)} free"
    context.log(f"{space}; {format_size(to_push)} to push")


def _run(workspace: Workspace, plan: Plan, request: DeployRequest) -> None:
    # Measuring, warming up and profiling are bounded by the runner. The setting covers loading and the samples.
    seconds = environment.number("EDGEWEB_RUN_SECONDS", 1800) + 2 * request.measuring_seconds
    finished = workspace.run(plan.command, {}, seconds)
    if finished.status != 0 or finished.timed_out:
        raise protocol.explain(finished, seconds)


def _collect(attempt: Attempt, workspace: Workspace, request: DeployRequest, result: Result, context: Context) -> None:
    for name in (OUTPUTS, protocol.REPORT):
        if not workspace.pull(name, attempt.scratch / name):
            raise _no_results(f"{name} is missing")
    try:
        report = protocol.Report.model_validate_json((attempt.scratch / protocol.REPORT).read_bytes())
    except ValueError as error:
        raise _no_results(f"{protocol.REPORT} is malformed") from error
    measurements.record(result, report, request)
    assert result.latency_ms
    context.log(f"The median of {result.latency_ms.count:,} runs is {format_milliseconds(result.latency_ms.p50)}")
    latency = attempt.scratch / "latency.json"
    latency.write_text(json.dumps({"samples_ms": report.samples_ms}))
    attempt.publish(latency.name, latency)
    _collect_profile(workspace, attempt.scratch / protocol.PROFILE, request, result)


def _collect_profile(workspace: Workspace, profile: Path, request: DeployRequest, result: Result) -> None:
    """A run is still good without one."""
    if workspace.pull(protocol.PROFILE, profile):
        with contextlib.suppress(ValueError):
            result.operators = measurements.slowest(registry.require(request.backend).operator_times(profile))
    if not result.operators:
        result.notes.append("The runtime gave no times for the model's operators.")


def _no_results(reason: str) -> Problem:
    return problem(
        "results-missing",
        "device",
        f"The runner ended well, but its results did not come back: {reason}.",
        "Check the device's storage and that nothing else cleans its work folder, then run the job again.",
    )
