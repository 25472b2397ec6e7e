"""The export stage: settle the inputs, run the reference, and make the model that goes to the device."""

from dataclasses import dataclass
from pathlib import Path

from edgeweb.core import shapes
from edgeweb.core.deployments import DeployRequest
from edgeweb.core.signatures import Inspection
from workers.backends.base import Backend
from workers.formats.registry import FORMATS
from workers.frameworks.messages import (
    EXPORTED,
    INPUTS,
    OUTPUTS,
    Export,
    ExportOrder,
    Generation,
    Reference,
    ReferenceOrder,
)
from workers.host.programs import Program
from workers.pipeline import upload
from workers.pipeline.attempt import Attempt, Step
from workers.samples.reading import Read, ReadOrder

_READER = Program(
    "workers.samples.reading:read",
    Read,
    None,
    "bad-inputs",
    "The worker could not read the inputs.",
    "Write them again with numpy.savez(file, input_name=array).",
)


@dataclass(frozen=True)
class Exported:
    export: Export
    files: dict[str, Path]  # By their path within the exporter's folder.
    reference: Reference
    inputs: Path
    expected: Path


def export(attempt: Attempt, step: Step, backend: Backend, request: DeployRequest, inspection: Inspection) -> Exported:
    model = upload.fetch(attempt, step)
    specs = shapes.settle(inspection.inputs, request.shapes)
    inputs: Path | Generation
    if request.inputs:
        files = [(file.name, attempt.files.fetch(file)) for file in request.inputs]
        inputs = step.run(attempt.cache, "inputs", _READER, ReadOrder(files=files, specs=specs))[0] / INPUTS
    else:
        inputs = Generation(shapes=shapes.complete(specs), count=request.samples)
    reference_order = ReferenceOrder(model=model, inspection=inspection, inputs=inputs)
    tensors, reference = step.run(attempt.cache, "reference", FORMATS[model.format].reference, reference_order)

    for name, shape in reference.shapes.items():
        step.context.log(f"The input {name} is {shapes.shape_text(shape)}")
    order = ExportOrder(
        model=model,
        inspection=inspection,
        shapes=reference.shapes,
        precision=request.precision,
        options=request.options,
    )
    folder, made = step.run(attempt.cache, "export", backend.exporter, order)
    written = {path.name: path for path in sorted((folder / EXPORTED).iterdir())}
    return Exported(made, written, reference, tensors / INPUTS, tensors / OUTPUTS)
