"""The export stage: run the reference, convert the model along its route, and make the file that goes to the device."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common.findings import problem
from edgeweb.common.units import plural
from edgeweb.modelfiles import formats, shapes
from edgeweb.modelfiles.signatures import ANY_DTYPE, TensorSpec
from edgeweb.protocol import request_checks
from edgeweb.protocol.backends import BackendInfo
from edgeweb.protocol.results import Delegation, Result
from workers.attempts.attempt import Attempt, Step
from workers.backends.base import Backend, Destination
from workers.exchange.messages import (
    EXPORTED,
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
from workers.pipeline import upload
from workers.tracing.traced_build import TracedBuild, export_traced
from workers.tuning import tuning
from workers.verification.verify import Expected
from workers.workloads.inference import calibration, input_check, precision, precision_choice, state
from workers.workloads.inference.head_start import HeadStart
from workers.workloads.inference.samples import Recorded, Samples

# Above this, the exporter and the reference take turns with the worker's memory.
_MOST_BYTES_OPEN_TWICE = 500_000_000
_QUANTIZED_ELSEWHERE = (
    "The model arrived quantized, and an accelerator takes only some ways of doing that. Upload the fp32 model, and "
    "choose a precision with --precision."
)


@dataclass(frozen=True)
class Exported:
    export: Export
    files: dict[str, Path]  # By their path within the exporter's folder.
    run: Recorded  # What the device is given, and what it must answer.
    expected: Expected | None
    result: Result  # As much of it as this stage knows.
    kernels: Path | None  # For the tuner.
    traced: TracedBuild | None = None
    state: CarriedState | None = None  # What the exported model takes and returns beyond the upload's tensors.
    image_inputs: Sequence[TensorSpec] = ()


def export(attempt: Attempt, step: Step, backend: Backend, destination: Destination) -> Exported:
    """Publishes the model, and leaves its result in the outcome, so that a later failure loses neither."""
    request, inspection = attempt.assignment.request, attempt.assignment.inspection
    assert request
    assert inspection
    inspection = inspection.as_run_by(request.method)
    info, exporter, samples = backend.describe(), backend.exporter(destination), Samples(attempt, step, request)
    if exporter.notice:
        step.context.log(exporter.notice)
    declared = inspection.signature(request.method)
    uploaded = upload.fetch(attempt, step.context).model_copy(update={"method": declared.method})
    specs = shapes.settle(declared.inputs, request.shapes)
    held = calibration.hold_out(samples, specs)
    source = held.inputs if held else samples.source(request.inputs, specs)
    target_precision, program = precision_choice.target_precision(samples, inspection, info), exporter.program
    if info.accelerator and inspection.precision == "int8":
        program = dataclasses.replace(program, failure_fix=_QUANTIZED_ELSEWHERE)
    order = ExportRequest(
        model=uploaded,
        signature=declared,
        target_precision=target_precision,
        calibration=None,
        options=dict(exporter.options),
        operators=inspection.operators,
        for_tuning=not request.trace_layers and tuning.is_wanted(attempt, exporter),
        for_tracing=request.trace_layers,
        keep_float=sorted(set(request.keep_float)),
    )
    with HeadStart(step, attempt.cache, "export", program, _foreseen(order, info)) as exporting:
        run = state.of_compiled(samples.record(uploaded, declared, source), inspection)
        signature = run.reference.signature
        request_checks.check_outputs(request, signature.outputs)
        for spec in signature.inputs:
            step.context.log(f"The input {spec.name} is {spec.dtype} {spec.shape_text}")
        expected = samples.expected(run.reference)
        fitted_to = calibration.choose(samples, uploaded, declared, source, run, held) if _calibrates(order) else None
        result = Result(
            precision=target_precision or inspection.precision, generated_inputs=bool(run.reference.generated)
        )
        result.input_warning = input_check.warning(samples, uploaded, run)
        model = _convert(attempt, step, uploaded, backend, run, result)
        order = _completed(order, model, run.reference, fitted_to.tensors if fitted_to else None)
        if order.calibration and run.reference.hidden_state:
            tensors, steps = state.for_calibration(samples, uploaded, model, declared, order.calibration)
            order = order.model_copy(update={"calibration": tensors, "calibration_steps": steps})
        folder, made = exporting.run(order)
    kernels = folder / made.tunable if made.tunable else None
    if kernels and attempt.assignment.target and attempt.assignment.target.runs_on is None:
        folder, kernels = tuning.build_unraced(attempt, step, exporter, kernels, result) or folder, None
    files = {path.name: path for path in sorted((folder / EXPORTED).iterdir())}
    attempt.outcome.result, result.delegation = result, made.delegation
    result.versions |= {**made.versions, **exporter.versions}
    result.model_bytes = sum(path.stat().st_size for path in files.values())
    result.input_shapes = [spec.shape_text for spec in signature.inputs]
    _report_delegation(made.delegation, info, step)
    attempt.publish(
        *files.values(), *sorted(folder.glob(f"{QUANTIZED_REFERENCE}/*")), *sorted(folder.glob(f"{READABLE}/*"))
    )

    if run.reference.generated:
        count = plural(run.reference.samples - run.reference.added_steps, "sample")
        result.notes.append(f"No inputs were given, so edgeweb generated {count} of {run.reference.generated}.")
    lowered = None
    # An NPU's fp16 has no counterpart on the worker, so the device is held to the upload itself.
    if target_precision and (made.quantized_reference or not info.accelerator):
        lowered = Model(format=model.format, folder=folder / EXPORTED, main=made.main, method=made.method)
        if made.quantized_reference:
            lowered = Model(
                format=model.format,
                folder=folder / QUANTIZED_REFERENCE,
                main=made.quantized_reference,
                ports=made.reference_ports,
            )
        lowered.state = model.state
        precision_choice.require_lowered(samples, made.converted_share, result)
        run = precision.take_effect(samples, lowered, run, fitted_to, result)
    result.notes += [*samples.notes, *state.notes(request, run.reference, model.state), *exporter.notes, *made.notes]
    traced = None
    if request.trace_layers:
        inputs = run.inputs
        if model.state:
            inputs = state.with_values(samples, lowered or uploaded, model.state, signature, inputs)
        traced = export_traced(attempt, step, program, order, folder, lowered, inputs, result)
    return Exported(
        made, files, run, expected, result, kernels, traced, model.state, list(samples.image_inputs.values())
    )


def _completed(order: ExportRequest, model: Model, reference: Reference, calibration: Path | None) -> ExportRequest:
    """With what the reference run and the conversions have shown."""
    signature = model.signature_for(reference.signature)
    largest = [*reference.largest_inputs, *(spec.shape for spec in signature.inputs[len(reference.signature.inputs) :])]
    learnt = {"model": model, "signature": signature, "largest_inputs": largest, "calibration": calibration}
    hidden = reference.state_variables if model.format == "pt2" and not model.ports else []
    return order.model_copy(update={**learnt, "state_variables": hidden})


def _calibrates(order: ExportRequest) -> bool:
    return order.target_precision not in (None, "fp16")


def _foreseen(order: ExportRequest, backend: BackendInfo) -> ExportRequest | None:
    """The order as it will stand after the reference run, where that run has nothing to add."""
    inputs, outputs = order.signature.inputs, order.signature.outputs
    is_fixed = outputs and not any(spec.has_free_axes or spec.dtype == ANY_DTYPE for spec in (*inputs, *outputs))
    size = sum(path.stat().st_size for path in order.model.folder.rglob("*"))
    if not is_fixed or _calibrates(order) or order.model.format not in backend.formats or size > _MOST_BYTES_OPEN_TWICE:
        return None
    return order.model_copy(update={"largest_inputs": [spec.shape for spec in inputs]})


def _report_delegation(delegation: Delegation | None, backend: BackendInfo, step: Step) -> None:
    if delegation is None:
        return
    step.context.log(f"{delegation.summary}. On the CPU: {delegation.on_cpu_text}")
    if backend.accelerator and not delegation.parts:
        raise problem(
            "nothing-delegated",
            "model",
            f"{delegation.summary}, so the whole model would run on the CPU.",
            "Try another precision, or a CPU backend. A compiled model must be uploaded from before it was compiled.",
            [f"On the CPU: {delegation.on_cpu_text}"[:1000]],
        )


def _convert(attempt: Attempt, step: Step, model: Model, backend: Backend, run: Recorded, result: Result) -> Model:
    """Records the route, and its tools, in `result`."""
    route = routes.routes_to(backend.describe().formats)[model.format]
    result.route = [model.format, *(conversion.target for conversion in route)]
    if route:
        step.context.log(f"The route is {' → '.join(map(formats.name_of, result.route))}")
    for conversion in route:
        order = ConvertRequest(
            model=model,
            signature=run.reference.signature,
            examples=run.inputs,
            hidden_state=run.reference.hidden_state,
            state_matters=run.reference.state_matters,
        )
        folder, converted = step.run(attempt.cache, "conversion", conversion.program, order)
        carried = CarriedState(tensors=converted.state, initial=folder / STATE) if converted.state else model.state
        model = Model(
            format=conversion.target,
            folder=folder / EXPORTED,
            main=converted.main,
            ports=converted.ports,
            state=carried,
        )
        result.versions |= converted.versions
    return model
