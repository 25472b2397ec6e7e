"""Takes one graph from its uploaded format to the file that goes to the device. Every workload uses it."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edgeweb.common.findings import problem
from edgeweb.modelfiles import formats
from edgeweb.modelfiles.signatures import ANY_DTYPE, Inspection, Signature
from edgeweb.protocol.backends import CALIBRATED, DEFAULT_RANGES, BackendInfo, Precision
from edgeweb.protocol.delegation import Delegation
from edgeweb.protocol.results import Result
from workers.attempts.attempt import JobAttempt, Step
from workers.attempts.blame import Suspect
from workers.attempts.concurrent_run import ConcurrentRun
from workers.backends.base import ExportedGraph, Exporter
from workers.exchange.messages import (
    EXPORTED,
    MAIN_GRAPH,
    QUANTIZED_REFERENCE,
    READABLE,
    STATE,
    CarriedState,
    ConvertRequest,
    Export,
    ExportRequest,
    Model,
    Reference,
)
from workers.formats import routes
from workers.sandbox.programs import Program

# Above this, the exporter and the reference take turns with the worker's memory.
_MOST_BYTES_OPEN_TWICE = 500_000_000
_QUANTIZED_ELSEWHERE = (
    "The model arrived quantized, and an accelerator takes only some ways of doing that. Upload the fp32 model, and "
    "choose a precision with --precision."
)


@dataclass
class GraphExporter:
    attempt: JobAttempt
    step: Step
    backend: BackendInfo
    exporter: Exporter
    for_tuning: bool = False
    _started: list[tuple[ExportRequest, ConcurrentRun[Export]]] = field(default_factory=list)

    @property
    def inspection(self) -> Inspection:
        return self.attempt.assignment.inspection.as_run_by(self.attempt.assignment.request.method)

    def request_for(self, model: Model, signature: Signature, precision: Precision | None = None) -> ExportRequest:
        """Builds the exporter's request for a graph. With no `precision`, the graph keeps its own."""
        job = self.attempt.assignment.request
        return ExportRequest(
            model=model,
            signature=signature,
            target_precision=precision,
            precision=precision or self.inspection.precision,
            calibration=None,
            options=dict(self.exporter.options),
            operators=self.inspection.operators,
            for_tuning=self.for_tuning,
            for_tracing=job.trace_layers,
            ranges=job.ranges if precision in CALIBRATED else DEFAULT_RANGES,
            equalize=job.equalize and precision in CALIBRATED,
            keep_float=sorted(set(job.keep_float)),
        )

    @contextlib.contextmanager
    def running_concurrently(self, request: ExportRequest) -> Iterator[None]:
        """Starts an export that needs nothing from the reference run, so that the two overlap."""
        if not self._is_complete(request):
            yield
            return
        request = request.model_copy(update={"largest_inputs": [spec.shape for spec in request.signature.inputs]})
        with ConcurrentRun(self.step, self.attempt.cache, "export", self._program, request) as run:
            self._started.append((request, run))
            yield

    def convert(self, request: ExportRequest, reference: Reference, examples: Path, result: Result) -> ExportRequest:
        """Returns the request for the graph in the backend's format, with the tensors that the reference run saw."""
        model = request.model
        route = routes.routes_to(self.backend.formats)[model.format]
        result.route = [model.format, *(conversion.target for conversion in route)]
        if route:
            self.step.context.log(f"The route is {' → '.join(map(formats.name_of, result.route))}")
        for conversion in route:
            self.attempt.diagnosis.suspect = Suspect(f"the converter {conversion.converter}", conversion)
            model = self._converted(model, conversion, reference, examples, result)
        if reference.runtime:  # A compiled upload has no reference, and so is not known to run.
            quantizes = request.target_precision is not None
            tool = "quantizer or compiler" if quantizes else "compiler"
            self.attempt.diagnosis.suspect = Suspect(f"the {tool} of {self.backend.name}", quantizes=quantizes)
        signature = model.signature_for(reference.signature)
        state_shapes = [spec.shape for spec in signature.inputs[len(reference.signature.inputs) :]]
        return request.model_copy(
            update={
                "model": model,
                "signature": signature,
                "largest_inputs": [*reference.largest_inputs, *state_shapes],
                "state_variables": reference.state_variables if model.format == "pt2" and not model.ports else [],
            }
        )

    def export(self, request: ExportRequest, name: str = MAIN_GRAPH) -> ExportedGraph:
        started, run = self._started.pop() if self._started else (None, None)
        if run and started == request:
            folder, made = run.result()
        else:
            if run:  # The reference run found hidden state, or other tensors than the model declares.
                run.cancel()
            folder, made = self.step.run(self.attempt.cache, "export", self._program, request)
        return ExportedGraph(
            self._program, request, made, folder, EXPORTED if name == MAIN_GRAPH else f"{EXPORTED}/{name}"
        )

    def publish(self, graphs: Mapping[str, ExportedGraph], result: Result) -> None:
        """Publishes the graphs as artifacts and sets the job's result, so that a later failure loses neither."""
        self.attempt.outcome.result = result
        result.delegation = next(iter(graphs.values())).export.delegation
        result.model_bytes = sum(path.stat().st_size for graph in graphs.values() for path in graph.files.values())
        for name, graph in graphs.items():
            result.versions |= {**graph.export.versions, **self.exporter.versions}
            self._require_delegation(graph.export.delegation)
            extras = [
                path for folder in (QUANTIZED_REFERENCE, READABLE) for path in sorted(graph.folder.glob(f"{folder}/*"))
            ]
            prefix = "" if name == MAIN_GRAPH else f"{name}-"
            self.attempt.publish_soon(*graph.files.values(), *extras, prefix=prefix)

    @property
    def _program(self) -> Program[Export]:
        if self.backend.accelerator and self.inspection.precision == "int8":
            return dataclasses.replace(self.exporter.program, failure_fix=_QUANTIZED_ELSEWHERE)
        return self.exporter.program

    def _is_complete(self, request: ExportRequest) -> bool:
        """Whether the graph needs no conversion, no calibration, and no run to learn its tensors."""
        specs = [*request.signature.inputs, *request.signature.outputs]
        is_fixed = request.signature.outputs and not any(it.has_free_axes or it.dtype == ANY_DTYPE for it in specs)
        if not is_fixed or request.needs_calibration or request.model.format not in self.backend.formats:
            return False
        return sum(path.stat().st_size for path in request.model.folder.rglob("*")) <= _MOST_BYTES_OPEN_TWICE

    def _converted(
        self, model: Model, conversion: routes.Conversion, reference: Reference, examples: Path, result: Result
    ) -> Model:
        request = ConvertRequest(
            model=model,
            signature=reference.signature,
            examples=examples,
            hidden_state=reference.hidden_state,
            state_matters=reference.state_matters,
        )
        folder, converted = self.step.run(self.attempt.cache, "conversion", conversion.program, request)
        result.versions |= converted.versions
        state = CarriedState(tensors=converted.state, initial=folder / STATE) if converted.state else model.state
        return Model(
            format=conversion.target, folder=folder / EXPORTED, main=converted.main, ports=converted.ports, state=state
        )

    def _require_delegation(self, delegation: Delegation | None) -> None:
        if delegation is None:
            return
        self.step.context.log(f"{delegation.summary}. On the CPU: {delegation.on_cpu_text}")
        if self.backend.accelerator and not delegation.parts:
            raise problem(
                "nothing-delegated",
                "model",
                f"{delegation.summary}, so the whole model would run on the CPU.",
                "Try another precision, or a CPU backend. For a compiled model, upload its source instead.",
                [f"On the CPU: {delegation.on_cpu_text}"[:1000]],
            )
