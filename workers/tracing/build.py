"""The tracing step of the prepare task: a second build of the model, which also returns its inner tensors."""

import dataclasses
from pathlib import Path

from pydantic import BaseModel

from edgeweb.common.config import WORKER
from edgeweb.common.files import NamedFile
from workers.attempts.attempt import JobAttempt, Step
from workers.backends.base import ExportedGraph
from workers.backends.runtime import BuiltRunner
from workers.exchange.messages import EXPORTED, INPUTS, MAIN_GRAPH, Model
from workers.runner import protocol
from workers.tracing import tracers
from workers.tracing.messages import Exposed, ExposeRequest
from workers.workloads.base import Exported
from workers.workloads.inference import state
from workers.workloads.inference.export import InferenceExport

_UNTIMED = "This job traced its layers, so it was neither timed nor tuned."
_ON_NOISE = (
    "The layers were ranked on generated inputs, and real ones may rank them otherwise. Give some with --inputs."
)
_NOT_BUILT = "The model builds, but not with its layers exposed."


@dataclasses.dataclass(frozen=True)
class TracedBuild:
    exposed: Exposed
    graph: ExportedGraph
    inputs: Path  # With the values of any state that the model takes, so that each sample can be run alone.


class TracePlan(BaseModel):
    format: str
    exposed: Exposed
    files: list[NamedFile]  # Those that take the place of the ordinary build's on the device.
    reference_files: list[NamedFile]  # The model that the traced build was made from.


def build(attempt: JobAttempt, step: Step, exported: Exported) -> TracedBuild | None:
    """Exports the model again with its inner tensors as outputs. Returns None unless the job traces and runs.

    A build-only job that traces still gets the worker's half of the trace in its result.
    """
    if not (attempt.assignment.request.trace_layers and isinstance(exported, InferenceExport)):
        return None
    graph, inputs = exported.graphs[MAIN_GRAPH], _inputs_with_state(exported)
    folder, exposed = _expose_layers(attempt, step, exported, inputs)
    if attempt.assignment.target.runs_on is None:
        return None

    step.context.log(f"Building the model again, with {len(exposed.probes):,} of its tensors exposed")
    changes: dict[str, object] = {
        "model": Model(format=graph.request.model.format, folder=folder / EXPORTED, main=exposed.main),
        "signature": exposed.signature,
        # Quantizing a model that has more outputs would round it in other places.
        "target_precision": None if exported.quantized else graph.request.target_precision,
        "calibration": None,
        "keep_float": [],
        "for_tracing": False,
        "prepared": True,
    }
    request = graph.request.model_copy(update=changes)
    program = dataclasses.replace(
        graph.program, failure_id="trace-failed", failure_cause=_NOT_BUILT, failure_fix=tracers.FIX
    )
    built_folder, made = step.run(attempt.cache, "export", program, request)
    return TracedBuild(exposed, ExportedGraph(program, request, made, built_folder), inputs)


def untimed_if_tracing(attempt: JobAttempt, built: BuiltRunner) -> BuiltRunner:
    if not attempt.assignment.request.trace_layers:
        return built
    return dataclasses.replace(built, runtime=dataclasses.replace(built.runtime, timed=False))


def plan(attempt: JobAttempt, traced: TracedBuild | None, built: BuiltRunner) -> TracePlan | None:
    if traced is None:
        return None
    # Its samples need not follow each other, so the manifest has no lines about state.
    shared = [("samples", traced.exposed.samples), *built.settings(attempt.assignment.request)]
    manifest = attempt.scratch / f"traced-{protocol.MANIFEST}"
    manifest.write_text(protocol.manifest(shared, {MAIN_GRAPH: traced.graph.settings}), encoding="utf-8")
    files = {protocol.MANIFEST: manifest, INPUTS: traced.inputs, **traced.graph.files}
    source = traced.graph.request.model
    return TracePlan(
        format=source.format,
        exposed=traced.exposed,
        files=list(attempt.files.send_all(files).values()),
        reference_files=list(
            attempt.files.send_all({path.name: path for path in sorted(source.folder.iterdir())}).values()
        ),
    )


def _inputs_with_state(exported: InferenceExport) -> Path:
    run, carried = exported.run, exported.graphs[MAIN_GRAPH].request.model.state
    if not carried:
        return run.inputs
    model = exported.quantized or exported.uploaded
    return state.with_values(exported.samples, model, carried, run.reference.signature, run.inputs)


def _expose_layers(attempt: JobAttempt, step: Step, exported: InferenceExport, inputs: Path) -> tuple[Path, Exposed]:
    graph, result = exported.graphs[MAIN_GRAPH], exported.result
    request = ExposeRequest(
        export=graph.folder,
        quantized=exported.quantized.path if exported.quantized else None,
        target_precision=graph.request.target_precision,
        keep_float=graph.request.keep_float,
        signature=graph.request.signature,
        inputs=inputs,
        most_layers=WORKER.trace_layers,
        most_bytes=WORKER.trace_bytes,
    )
    folder, exposed = step.run(attempt.cache, "layers", tracers.TRACERS[graph.request.model.format].exposer, request)
    result.layers = exposed.trace
    result.notes.append(_UNTIMED)
    exposed.trace.notes += [_ON_NOISE] if result.generated_inputs and exposed.trace.worst else []
    for line in filter(None, [*exposed.trace.notes, exposed.trace.loss_summary]):
        step.context.log(line)
    return folder, exposed
