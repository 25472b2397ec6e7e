"""The execute task: check, push, run and verify, on the device that the server leased."""

import contextlib
import itertools

from edgeweb.protocol.results import Result
from edgeweb.protocol.tasks import ExecuteAssignment
from workers.attempts.attempt import Attempt
from workers.attempts.blame import Suspect
from workers.backends import registry as backends
from workers.bundle import archive, packing
from workers.devices.awake import kept_awake
from workers.devices.base import Device, Payload
from workers.devices.workspace import Workspace
from workers.formats import routes
from workers.formats.registry import FORMATS
from workers.host.context import Context
from workers.pipeline.handover import Handover
from workers.pipeline.stages.check import check
from workers.running import delegation, rounds
from workers.running.plan import RunPlan
from workers.running.session import DeviceSession
from workers.tracing import run as tracing
from workers.tuning.tuner import Tuner
from workers.workloads import registry as workloads


def execute(attempt: Attempt[ExecuteAssignment]) -> None:
    request, plans = attempt.assignment.request, Handover.model_validate(attempt.assignment.handover)
    backend, workload = backends.require(request.backend), workloads.require(request.workload)
    workload_plan = workload.plan_type.model_validate(plans.workload)
    result = attempt.outcome.result = plans.run.result
    attempt.diagnosis.precision = result.precision
    if not FORMATS[attempt.assignment.inspection.format].compiled:
        attempt.diagnosis.suspect = _suspect(attempt, backend.describe().name, result)
    # The workspace outlives its first stage, and its lines belong to whichever one is running.
    label = "check"
    device_context = Context(lambda line: attempt.log(label, line), attempt.reporter.stop)
    with contextlib.ExitStack() as held:
        with attempt.stage("check") as step:
            device, payloads = _device(attempt, step.context), _payloads(attempt, plans.run)
            workspace = held.enter_context(Workspace(device, attempt.assignment.team, device_context))
            held.enter_context(kept_awake(device, device_context))
            check(attempt, plans.run, payloads, workspace, device.report, step.context)
        label = "push"
        with attempt.stage("push") as step:
            result.pushed_bytes = workspace.install(payloads)
            step.hits.append(result.pushed_bytes == 0)
        label = "run"
        with attempt.stage("run") as step:
            session = DeviceSession(attempt, request, backend, plans.run, device, workspace, payloads)
            session.in_processes = workload.measures_in_processes
            run = session.run(step.context)
            delegation.record(session, result, step.context)
            if plans.tuning:
                run = Tuner(session, plans.tuning, workload_plan, step).improve_on(run)
            if plans.tracing:
                traced = tracing.run(session, plans.tracing, workload_plan, run.outputs, step.context)
            else:
                session.record(rounds.measure(session, run, step.context), result, step.context)
            workload.run_more(session, workload_plan, run, step.context)
            attempt.publish_soon(packing.record_outputs(run.outputs, attempt.scratch))
    with attempt.stage("verify") as step:
        if plans.tracing:
            tracing.locate(attempt, plans.tracing, workload_plan, traced, result, step.context)
        workload.verify(attempt, workload_plan, run, result, step.context)
        attempt.sender.wait()


def _suspect(attempt: Attempt[ExecuteAssignment], backend: str, result: Result) -> Suspect:
    """Names every tool between the upload's own run and this one, since any of them can have made a wrong model."""
    used = [each for each in routes.CONVERSIONS if (each.source, each.target) in itertools.pairwise(result.route)]
    quantizes = result.precision != attempt.assignment.inspection.precision
    converters = "".join(f", or the converter {each.converter}" for each in used)
    name = f"the {'quantizer, ' if quantizes else ''}compiler or runtime of {backend}{converters}"
    return Suspect(name, used[-1] if used else None, quantizes)


def _device(attempt: Attempt[ExecuteAssignment], context: Context) -> Device:
    if attempt.assignment.device is None:
        context.log("The model runs on a simulator, on the worker's machine. Its times say nothing about the chip.")
        return attempt.inventory.simulator()
    device = attempt.inventory.get(attempt.assignment.device)
    context.log(f"The device is {device.report.name} ({attempt.assignment.device}): {device.report.platform}")
    return device


def _payloads(attempt: Attempt[ExecuteAssignment], plan: RunPlan) -> list[Payload]:
    sources = [(file, attempt.files.fetch(file)) for file in plan.files]
    return [
        Payload(file.name, source, file.sha256, source.stat().st_size, archive.is_program(file.name, plan.command))
        for file, source in sources
    ]
