"""What a prepared job leaves behind: its bundle for people, and its plan for the execute task."""

import dataclasses
from pathlib import Path

from edgeweb.common.units import format_size, plural
from edgeweb.protocol.deployments import DeployRequest
from workers.attempts.attempt import Attempt, Step
from workers.backends import registry
from workers.backends.base import Compiled, Destination
from workers.bundle import archive, packing
from workers.bundle.describing import describe
from workers.bundle.manifest import BundleDescription
from workers.exchange.messages import EXPORTED, INPUTS, STATE, Reference, with_state
from workers.pipeline.plan import Plan, TracePlan, TuningPlan
from workers.pipeline.stages.build import Built
from workers.runner import protocol
from workers.tracing import traced_build
from workers.workloads.inference.export import Exported


def hand_over(attempt: Attempt, step: Step, exported: Exported, built: Built, destination: Destination) -> None:
    request, target = attempt.assignment.request, attempt.assignment.target
    assert request
    assert target
    texts = {protocol.MANIFEST: _manifest(request, exported, built), **built.runtime.texts}
    shipment = describe(request, target, destination, exported, built)
    files = {**built.files, INPUTS: exported.run.inputs, **({STATE: exported.state.initial} if exported.state else {})}
    files |= {f"{EXPORTED}/{name}": path for name, path in exported.files.items()}

    def pack(folder: Path) -> None:
        for name, text in texts.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        packing.pack(shipment, files | {name: folder / name for name in texts}, folder, step.context)

    # Its papers name the SoC and the options, and new papers do not make a cached export a new one.
    folder = Step(step.context).cached(attempt.cache, "bundle", [files, texts, shipment], pack)
    step.context.log(f"The bundle is {format_size((folder / archive.ARCHIVE).stat().st_size)}")
    attempt.publish(folder / archive.ARCHIVE)
    result = exported.result
    result.carried_libc, result.versions = built.carried_libc, result.versions | built.versions
    result.notes += built.notes
    if built.licensed:
        count = plural(len(built.licensed), "file")
        result.notes.append(
            f"The bundle leaves out {count} under a vendor's licence; its replay.sh says where each is."
        )
    if target.runs_on:
        _send_plan(attempt, exported, built, files | {name: folder / name for name in texts}, destination, shipment)
    else:
        result.notes.append("This job only built the bundle. Nothing ran, so nothing is verified.")


def _send_plan(
    attempt: Attempt,
    exported: Exported,
    built: Built,
    files: dict[str, Path],
    destination: Destination,
    shipment: BundleDescription,
) -> None:
    assert attempt.assignment.target
    sent, original = attempt.files.send_all(files), exported.run.original_outputs
    records, tuning = attempt.assignment.target.tuning_records, None
    if exported.kernels:
        tuning = TuningPlan(
            kernels=attempt.files.send("kernels", exported.kernels), records=records, destination=destination
        )
    assert attempt.assignment.request
    assert attempt.assignment.inspection
    model = Compiled(
        main=f"{EXPORTED}/{exported.export.main}",
        files={f"{EXPORTED}/{name}": path for name, path in exported.files.items()},
        method=dict(exported.export.settings).get("method", ""),
        precision=exported.result.precision,
        chip=attempt.assignment.inspection.compiled_chip if destination.format == "pte" else destination.soc.id,
    )
    plan = Plan(
        needs=registry.require(attempt.assignment.request.backend).needs(model, destination),
        shipment=shipment,
        files=list(sent.values()),
        command=built.command,
        variables=built.variables,
        driver_log=built.runtime.driver_log,
        timed=built.runtime.timed,
        tuning=tuning,
        tracing=_send_traced(attempt, exported, built),
        operator_types=exported.export.operator_types,
        inputs=sent[INPUTS],
        reference_outputs=attempt.files.send("reference", exported.run.outputs),
        original_outputs=attempt.files.send("original", original) if original else None,
        expected=attempt.files.send("expected", exported.expected.tensors) if exported.expected else None,
        expected_names=exported.expected.names if exported.expected else [],
        reference=exported.run.reference,
        result=exported.result,
    )
    attempt.outcome.handover = plan.model_dump(mode="json")
    attempt.outcome.handover_files = [*plan.files, plan.reference_outputs]
    attempt.outcome.handover_files += filter(None, [plan.original_outputs, plan.expected])
    attempt.outcome.handover_files += [tuning.kernels, *records] if tuning else []
    attempt.outcome.handover_files += [*plan.tracing.files, *plan.tracing.reference_files] if plan.tracing else []


def _send_traced(attempt: Attempt, exported: Exported, built: Built) -> TracePlan | None:
    if not (traced := exported.traced):
        return None
    assert attempt.assignment.request
    # Its samples need not follow each other, so each takes the state that the inputs hold.
    request = attempt.assignment.request.model_copy(update={"state": {}})
    run = dataclasses.replace(
        exported.run,
        reference=Reference(runtime="", signature=traced.exposed.signature, samples=traced.exposed.samples),
    )
    manifest = _manifest(request, dataclasses.replace(exported, export=traced.export, run=run, state=None), built)
    return traced_build.send(attempt, traced, manifest)


def _manifest(request: DeployRequest, exported: Exported, built: Built) -> str:
    reference, carried = exported.run.reference, exported.state.tensors if exported.state else []
    signature = with_state(reference.signature, carried)
    inputs, outputs = ([spec.name for spec in specs] for specs in (signature.inputs, signature.outputs))
    about_state = {
        "carried": len(carried),
        "sequence": int(reference.sequence),
        "added_steps": reference.added_steps,
        # Timed runs all take the same state where it is an input.
        "most_repeats": 0 if carried else reference.most_repeats,
    }
    return protocol.manifest(
        [
            ("model", f"{EXPORTED}/{exported.export.main}"),
            *(("input", name) for name in inputs),
            *(("output", name) for name in outputs),
            *(("state", f"{outputs.index(output)} {inputs.index(fed)}") for output, fed in request.state.items()),
            *((key, value) for key, value in about_state.items() if value),
            ("samples", reference.samples),
            *built.run_counts(request).items(),
            ("seconds", request.measuring_seconds),
            ("threads", request.threads),
            ("profile", int(built.runtime.timed)),
            *exported.export.settings,
            *built.runtime.settings,
        ]
    )
