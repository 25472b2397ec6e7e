"""The prepare task: export and build side by side, then bundle. It holds no device."""

import concurrent.futures
from pathlib import Path

from edgeweb.core.deployments import DeployRequest
from edgeweb.core.units import format_size
from workers.backends import protocol, registry
from workers.frameworks.messages import EXPORTED, INPUTS
from workers.host.context import Context
from workers.pipeline import bundle, precision
from workers.pipeline.attempt import Attempt, Step
from workers.pipeline.build import Built, build
from workers.pipeline.export import Exported, export
from workers.pipeline.plan import Plan


def prepare(attempt: Attempt) -> None:
    request, target, inspection = attempt.assignment.request, attempt.assignment.target, attempt.assignment.inspection
    assert request
    assert target
    assert inspection
    backend = registry.require(request.backend)
    # It has a stop of its own, so that a failed export need not wait for a compiler to be installed.
    building = Context(attempt.context("build").log)

    def build_stage() -> Built:
        with attempt.stage("build", building) as step:
            return build(attempt, step, backend.runtime(target.platform.abi, inspection.operator_libraries), target)

    with concurrent.futures.ThreadPoolExecutor(1, "build") as pool:
        future = pool.submit(build_stage)
        try:
            with attempt.stage("export") as step:
                exported = export(attempt, step, backend, request, inspection)
                built = step.wait_for(future)
                _hand_over(attempt, step, exported, built, _manifest(request, exported, built))
                # A job that runs fails later, so that the device's own agreement is known too.
                if target.runs_on is None and (excess := precision.excess(exported.result.quantization)):
                    raise excess
        finally:
            building.stop.set()
    if target.runs_on is None:
        assert attempt.outcome.result
        attempt.outcome.result.notes.append("This job only built the bundle. Nothing ran, so nothing is verified.")


def _hand_over(attempt: Attempt, step: Step, exported: Exported, built: Built, manifest: str) -> None:
    texts = {protocol.MANIFEST: manifest, bundle.REPLAY: bundle.replay_script(built.command)}
    files = {**built.files, INPUTS: exported.run.inputs}
    files |= {f"{EXPORTED}/{name}": path for name, path in exported.files.items()}

    def pack(folder: Path) -> None:
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        bundle.pack(
            folder / bundle.ARCHIVE, files | {name: folder / name for name in texts}, built.command, step.context
        )

    folder = step.cached(attempt.cache, "bundle", [files, texts], pack)
    step.context.log(f"The bundle is {format_size((folder / bundle.ARCHIVE).stat().st_size)}")
    for name, path in {bundle.ARCHIVE: folder / bundle.ARCHIVE, **exported.files}.items():
        attempt.publish(name, path)
    assert attempt.assignment.target
    result = attempt.outcome.result = exported.result
    result.carried_libc, result.versions = built.carried_libc, result.versions | built.versions
    result.notes += filter(None, [built.note])
    if attempt.assignment.target.runs_on:
        files[protocol.MANIFEST] = folder / protocol.MANIFEST
        sent = {name: attempt.files.send(name, path) for name, path in files.items()}
        plan = Plan(
            files=list(sent.values()),
            command=built.command,
            inputs=sent[INPUTS],
            reference_outputs=attempt.files.send("reference", exported.run.outputs),
            expected=attempt.files.send("expected", exported.expected.tensors) if exported.expected else None,
            expected_names=exported.expected.names if exported.expected else [],
            reference=exported.run.reference,
            result=result,
        )
        attempt.outcome.handover = plan.model_dump(mode="json")
        attempt.outcome.handover_files = [*plan.files, plan.reference_outputs, *filter(None, [plan.expected])]


def _manifest(request: DeployRequest, exported: Exported, built: Built) -> str:
    reference = exported.run.reference
    inputs, outputs = (
        [spec.name for spec in specs] for specs in (reference.signature.inputs, reference.signature.outputs)
    )
    return protocol.manifest(
        [
            ("model", f"{EXPORTED}/{exported.export.main}"),
            *(("input", name) for name in inputs),
            *(("output", name) for name in outputs),
            *(("state", f"{outputs.index(output)} {inputs.index(fed)}") for output, fed in request.state.items()),
            ("samples", reference.samples),
            ("warmup", request.warmup),
            ("runs", min(request.run_count, protocol.MAX_RUNS)),
            ("seconds", request.measuring_seconds),
            ("threads", request.threads),
            ("profile", 1),
            *exported.export.settings,
            *built.settings,
        ]
    )
