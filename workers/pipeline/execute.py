"""The execute task: check, push, run and verify, on the device that the server leased."""

import contextlib

from workers.attempts.attempt import Attempt
from workers.backends import registry
from workers.bundle import archive, packing
from workers.devices.base import Device, Payload
from workers.devices.workspace import Workspace
from workers.host.context import Context
from workers.pipeline.plan import Plan
from workers.pipeline.stages.check import check
from workers.running import rounds
from workers.running.session import DeviceSession
from workers.tracing import traced_run
from workers.tuning.tuning import Tuner
from workers.workloads.inference.verify import verify


def execute(attempt: Attempt) -> None:
    assignment = attempt.assignment
    assert assignment.request
    plan = Plan.model_validate(assignment.handover)
    result = attempt.outcome.result = plan.result
    attempt.diagnosis.precision = result.precision
    # The workspace outlives its first stage, and its lines belong to whichever one is running.
    label = "check"
    device_context = Context(lambda line: attempt.log(label, line), attempt.reporter.stop)
    with contextlib.ExitStack() as held:
        with attempt.stage("check") as step:
            device = _device(attempt, step.context)
            payloads = _payloads(attempt, plan)
            workspace = held.enter_context(Workspace(device, assignment.team, device_context))
            check(attempt, plan, payloads, workspace, device.report, step.context)
        label = "push"
        with attempt.stage("push") as step:
            result.pushed_bytes = workspace.install(payloads)
            step.hits.append(result.pushed_bytes == 0)
        label = "run"
        with attempt.stage("run") as step:
            backend = registry.require(assignment.request.backend)
            session = DeviceSession(attempt, assignment.request, backend, plan, device, workspace)
            ran = default = session.run(step.context)
            if plan.tuning:
                ran = Tuner(session, plan.tuning, payloads, step).improve_on(ran)
            traced = traced_run.run(session, payloads, ran.outputs, step.context) if plan.tracing else None
            if not traced:
                # Tuning leaves the last build that it tried on the device, which it may not have kept.
                displaced = payloads if plan.tuning and ran is default else None
                session.record(rounds.measure(session, ran, displaced, step.context), result, step.context)
            attempt.publish(packing.record_outputs(ran.outputs, attempt.scratch))
    with attempt.stage("verify") as step:
        if traced:
            traced_run.locate(attempt, plan, traced, step.context)
        verify(attempt, plan, ran.outputs, result, step.context)


def _device(attempt: Attempt, context: Context) -> Device:
    if attempt.assignment.device is None:
        context.log("The model runs on a simulator, on the worker's machine. Its times say nothing about the chip.")
        return attempt.inventory.simulator()
    device = attempt.inventory.get(attempt.assignment.device)
    context.log(f"The device is {device.report.name} ({attempt.assignment.device}): {device.report.platform}")
    return device


def _payloads(attempt: Attempt, plan: Plan) -> list[Payload]:
    sources = [(file, attempt.files.fetch(file)) for file in plan.files]
    return [
        Payload(file.name, source, file.sha256, source.stat().st_size, archive.is_program(file.name, plan.command))
        for file, source in sources
    ]
