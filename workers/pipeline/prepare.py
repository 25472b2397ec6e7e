"""The prepare task: export and build side by side, then bundle. It holds no device."""

from edgeweb.protocol.results import Result
from edgeweb.protocol.tasks import PrepareAssignment
from workers.attempts.attempt import Attempt
from workers.backends import registry as backends
from workers.host.context import Context
from workers.host.supplies import NotReady
from workers.pipeline import handover
from workers.pipeline.stages import build, export
from workers.sandbox import standby
from workers.tracing import build as tracing
from workers.tuning import build as tuning
from workers.workloads import registry as workloads
from workers.workloads.graph_exporter import GraphExporter

_NOTHING_RAN = "The job only built the model, so nothing was verified; run it on a device or a simulator."


def prepare(attempt: Attempt[PrepareAssignment]) -> None:
    request, only_builds = attempt.assignment.request, attempt.assignment.target.runs_on is None
    backend, workload = backends.require(request.backend), workloads.require(request.workload)
    destination = export.destination_of(attempt)
    building = build.running_concurrently(attempt, backend, destination, workload.driver)
    with building as runner, attempt.stage("export") as step:
        exporter = GraphExporter(attempt, step, backend.describe(), backend.exporter(destination))
        if notice := exporter.exporter.notice:
            step.context.log(notice)
        exporter.for_tuning = tuning.is_wanted(attempt, exporter.exporter)
        try:
            exported = workload.export(exporter)
        finally:
            standby.dismiss(attempt.assignment.version)
        tuning.apply_records(exporter, exported)
        traced = tracing.build(attempt, step, exported)

        built = step.wait_for(runner)
        if not isinstance(built, NotReady):
            built = tracing.untimed_if_tracing(attempt, built)
            bundle, files = export.make_bundle(attempt, destination, exported, built, step.context)
        attempt.sender.wait()  # The handover names some of the same files, and would send them again.

        if isinstance(built, NotReady):
            _note_missing_runner(built, exported.result, step.context)
        elif only_builds:
            exported.result.notes.append("This job only built the bundle. Nothing ran, so nothing is verified.")
        else:
            handover.send(
                attempt.outcome,
                export.run_plan(attempt, backend, destination, exported, built, files),
                workload.plan(attempt, exported),
                tuning.plan(attempt, exported, built, destination, bundle),
                tracing.plan(attempt, traced, built),
            )
        # A job that runs is judged later, so that the device's own agreement is known too.
        if only_builds:
            exported.result.why = _NOTHING_RAN
            workload.verify_export(attempt, exported.result)


def _note_missing_runner(not_ready: NotReady, result: Result, context: Context) -> None:
    note = f"This job only exported the model, and has no runner: {not_ready.missing} {not_ready.fix}"
    context.log(note)
    result.notes.append(note)
