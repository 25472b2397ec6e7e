"""The tuning steps of the prepare task, and the compiling that the tuner shares with them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from edgeweb.common.files import NamedFile
from edgeweb.common.findings import Problem, problem
from edgeweb.protocol.backends import INFERENCE, TUNE_MINUTES, TUNE_TRIALS
from edgeweb.protocol.results import Tuning
from workers.attempts.attempt import JobAttempt, Step
from workers.backends.base import Destination, Exporter
from workers.backends.runtime import BuiltRunner
from workers.bundle.manifest import BundleDescription
from workers.exchange.messages import MAIN_GRAPH
from workers.exchange.tuning import Records, Tuned, TuneRequest
from workers.runner import protocol
from workers.workloads.base import Exported
from workers.workloads.graph_exporter import GraphExporter

# A batch of trials is a model with no inputs or outputs, which runs once with each kernel timed.
_BATCH_SETTINGS = {"samples": 1, "warmup": 0, "runs": 1, "seconds": 60}


class TuningPlan(BaseModel):
    kernels: NamedFile
    records: list[NamedFile]
    destination: Destination  # From which the exporter's tuner is found again.
    batch_manifest: str
    bundle: BundleDescription  # To pack it again around a faster build.


def is_wanted(attempt: JobAttempt, exporter: Exporter) -> bool:
    """Whether the job has a budget for trials, or earlier jobs' records to try."""
    request, target = attempt.assignment.request, attempt.assignment.target
    if request.trace_layers:
        return False
    can_tune = exporter.tuner is not None and request.workload == INFERENCE
    has_budget = any(request.options.get(name) for name in (TUNE_TRIALS, TUNE_MINUTES))
    if has_budget and not (can_tune and target.runs_on):
        reason = "has no device to measure on" if can_tune else "cannot be tuned with its other options"
        raise problem("cannot-tune", "request", f"This job {reason}.", f"Leave {TUNE_TRIALS} and {TUNE_MINUTES} out.")
    return can_tune and bool(has_budget or target.tuning_records)


def apply_records(exporter: GraphExporter, exported: Exported) -> None:
    """Builds from the tuning records without timing the result, for a build-only job."""
    attempt, result, kernels = exporter.attempt, exported.result, _kernels(exported)
    if attempt.assignment.target.runs_on or not kernels:
        return
    records = load_records(attempt, attempt.assignment.target.tuning_records)
    request = TuneRequest(kernels=kernels, options=dict(exporter.exporter.options), records=records)
    try:
        folder, tuned = compile_kernels(attempt, exporter.step, exporter.exporter, request)
    except Problem as failure:
        result.notes.append(f"The team's tuning records could not be applied, so this is the default build. {failure}")
        return
    result.tuning = Tuning(records_loaded=len(records.records), tuned_kernels=len(tuned.trials))
    if tuned.trials:
        result.tuning.kept = "tuned"
        exported.graphs[MAIN_GRAPH] = dataclasses.replace(exported.graphs[MAIN_GRAPH], folder=folder)
        exporter.publish(exported.graphs, result)


def plan(
    attempt: JobAttempt, exported: Exported, built: BuiltRunner, destination: Destination, bundle: BundleDescription
) -> TuningPlan | None:
    if not (kernels := _kernels(exported)):
        return None
    graph = exported.graphs[MAIN_GRAPH]
    shared = [(key, value) for key, value in built.settings(attempt.assignment.request) if key not in _BATCH_SETTINGS]
    own = [("model", graph.main), *graph.export.settings]
    return TuningPlan(
        kernels=attempt.files.send("kernels", kernels),
        records=attempt.assignment.target.tuning_records,
        destination=destination,
        batch_manifest=protocol.manifest([*_BATCH_SETTINGS.items(), *shared], {MAIN_GRAPH: own}),
        bundle=bundle,
    )


def load_records(attempt: JobAttempt, files: Sequence[NamedFile]) -> Records:
    records = Records()
    for file in files:
        records.add(Records.model_validate_json(attempt.files.fetch(file).read_bytes()).records)
    return records


def compile_kernels(attempt: JobAttempt, step: Step, exporter: Exporter, request: TuneRequest) -> tuple[Path, Tuned]:
    assert exporter.tuner
    # A step of its own, since finding this in the cache does not make the whole stage cached.
    return Step(step.context).run(attempt.cache, "trials" if request.trials else "tuning", exporter.tuner, request)


def _kernels(exported: Exported) -> Path | None:
    graph = exported.graphs.get(MAIN_GRAPH)
    return graph.folder / graph.export.tunable if graph and graph.export.tunable else None
