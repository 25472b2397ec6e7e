"""The export stage of a job that traces its layers: a second build of the model, which also returns inner tensors."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common.config import WORKER
from edgeweb.protocol.results import Result
from workers.attempts.attempt import Attempt, Step
from workers.exchange.messages import EXPORTED, INPUTS, Export, ExportRequest, Model
from workers.pipeline.plan import TracePlan
from workers.runner import protocol
from workers.sandbox.programs import Program
from workers.tracing import tracers
from workers.tracing.messages import Exposed, ExposeRequest

_UNTIMED = "This job traced its layers, so it was neither timed nor tuned."
_ON_NOISE = (
    "The layers were ranked on generated inputs, and real ones may rank them otherwise. Give some with --inputs."
)
_NOT_BUILT = "The model builds, but not with its layers exposed."


@dataclass(frozen=True)
class TracedBuild:
    format: str
    exposed: Exposed
    reference_files: dict[str, Path]
    export: Export
    files: dict[str, Path]
    inputs: Path  # With the values of any state that the model takes, so that each sample can be run alone.


def export_traced(
    attempt: Attempt,
    step: Step,
    program: Program[Export],
    order: ExportRequest,
    folder: Path,
    lowered: Model | None,
    inputs: Path,
    result: Result,
) -> TracedBuild | None:
    """`program` made `folder` from `order`. A job that runs nothing gets only what the worker can tell, in `result`."""
    wish = ExposeRequest(
        export=folder,
        lowered=lowered.path if lowered else None,
        target_precision=order.target_precision,
        keep_float=order.keep_float,
        signature=order.signature,
        inputs=inputs,
        most_layers=WORKER.trace_layers,
        most_bytes=WORKER.trace_bytes,
    )
    exposed_folder, exposed = step.run(attempt.cache, "layers", tracers.TRACERS[order.model.format].exposer, wish)
    result.layers = exposed.trace
    result.notes.append(_UNTIMED)
    exposed.trace.notes += [_ON_NOISE] if result.generated_inputs and exposed.trace.worst else []
    for line in filter(None, [*exposed.trace.notes, exposed.trace.loss_summary]):
        step.context.log(line)
    assert attempt.assignment.target
    if attempt.assignment.target.runs_on is None:
        return None

    step.context.log(f"Building the model again, with {len(exposed.probes):,} of its tensors exposed")
    again: dict[str, object] = {
        "model": Model(format=order.model.format, folder=exposed_folder / EXPORTED, main=exposed.main),
        "signature": exposed.signature,
        # Lowering a model that has more outputs would round it in other places.
        "target_precision": None if lowered else order.target_precision,
        "calibration": None,
        "keep_float": [],
        "for_tracing": False,
        "prepared": True,
    }
    program = dataclasses.replace(program, failure_id="trace-failed", failure_cause=_NOT_BUILT, failure_fix=tracers.FIX)
    built_folder, made = step.run(attempt.cache, "export", program, order.model_copy(update=again))
    return TracedBuild(order.model.format, exposed, _files_in(exposed_folder), made, _files_in(built_folder), inputs)


def send(attempt: Attempt, build: TracedBuild, manifest: str) -> TracePlan:
    path = attempt.scratch / f"traced-{protocol.MANIFEST}"
    path.write_text(manifest, encoding="utf-8")
    files = {protocol.MANIFEST: path, INPUTS: build.inputs}
    files |= {f"{EXPORTED}/{name}": each for name, each in build.files.items()}
    return TracePlan(
        format=build.format,
        exposed=build.exposed,
        files=list(attempt.files.send_all(files).values()),
        reference_files=list(attempt.files.send_all(build.reference_files).values()),
    )


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.name: path for path in sorted((folder / EXPORTED).iterdir())}
