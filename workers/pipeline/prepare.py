"""The prepare task: export and build side by side, then bundle. It holds no device."""

import concurrent.futures
import dataclasses

from edgeweb.common import socs
from edgeweb.common.socs import HOST_SOC
from edgeweb.protocol.deployments import DeployRequest, Target
from workers.attempts.attempt import Attempt
from workers.backends import readiness, registry
from workers.backends.base import Backend, Destination
from workers.host.context import Context
from workers.host.supplies import NotReady
from workers.pipeline.hand_over import hand_over
from workers.pipeline.stages.build import Built, build
from workers.tracing import trace_advice
from workers.workloads.inference import precision, verdict
from workers.workloads.inference.export import export


def prepare(attempt: Attempt) -> None:
    request, target = attempt.assignment.request, attempt.assignment.target
    assert request
    assert target
    backend, destination = registry.require(request.backend), _destination(attempt, request, target)
    # It has a stop of its own, so that a failed export need not wait for a compiler to be installed.
    building = Context(attempt.context("build").log)
    with concurrent.futures.ThreadPoolExecutor(1, "build") as pool:
        future = pool.submit(_build_stage, attempt, backend, destination, building)
        try:
            with attempt.stage("export") as step:
                exported = export(attempt, step, backend, destination)
                built = step.wait_for(future)
                if isinstance(built, NotReady):
                    note = f"This job only exported the model, and has no runner: {built.missing} {built.fix}"
                    step.context.log(note)
                    exported.result.notes.append(note)
                else:
                    hand_over(attempt, step, exported, built, destination)
                # A job that runs fails later, so that the device's own agreement is known too.
                if target.runs_on is None:
                    exported.result.why = verdict.NOTHING_RAN
                    if excess := precision.excess(exported.result, trace_advice.on_loss(attempt)):
                        raise excess
        finally:
            building.stop.set()


def _destination(attempt: Attempt, request: DeployRequest, target: Target) -> Destination:
    inspection = attempt.assignment.inspection
    assert inspection
    own_platforms = [report.platform for report in attempt.inventory.reports() if report.transport == "host"]
    job = (request.options, inspection.format, inspection.operator_libraries)
    soc = socs.require(target.soc)
    if target.runs_on == "simulator":
        return Destination(soc, "simulator", next(filter(None, own_platforms), readiness.this_machine()), *job)
    is_native = target.soc == HOST_SOC and target.platform in own_platforms
    return Destination(soc, "this machine" if is_native else "device", target.platform, *job)


def _build_stage(attempt: Attempt, backend: Backend, destination: Destination, context: Context) -> Built | NotReady:
    """A job that runs nothing can do without a runner."""
    assert attempt.assignment.target
    if attempt.assignment.target.runs_on is None:
        try:
            backend.runtime(destination)
        except NotReady as absence:
            return absence
    with attempt.stage("build", context) as step:
        built = build(attempt, step, backend.runtime(destination), destination.platform)
    assert attempt.assignment.request
    if attempt.assignment.request.trace_layers:
        return dataclasses.replace(built, runtime=dataclasses.replace(built.runtime, timed=False))
    return built
