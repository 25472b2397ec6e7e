"""A sandboxed program that holds a device's outputs against the reference, and packs both sides for download."""

from pathlib import Path

from pydantic import BaseModel

from edgeweb.core.findings import problem
from edgeweb.core.results import Accuracy
from edgeweb.core.signatures import Inspection
from workers.frameworks import tensors
from workers.frameworks.messages import Reference
from workers.samples import archive
from workers.verification import rules

ARCHIVES = ("inputs.npz", "outputs.npz", "reference.npz")


class VerifyOrder(BaseModel):
    inspection: Inspection
    reference: Reference
    inputs: Path
    expected: Path
    outputs: Path


def verify(order: VerifyOrder) -> Accuracy:
    input_names = [spec.name for spec in order.inspection.inputs]
    names = [spec.name for spec in order.inspection.outputs]
    expected = tensors.read(order.expected, len(names))
    outputs = _read_outputs(order.outputs, len(names), len(expected))
    archive.write_npz(Path("inputs.npz"), input_names, tensors.read(order.inputs, len(input_names)))
    archive.write_npz(Path("outputs.npz"), names, outputs)
    archive.write_npz(Path("reference.npz"), names, expected)

    accuracy = Accuracy(reference=order.reference.runtime, samples=len(expected))
    for name, got, wanted in zip(names, zip(*outputs, strict=True), zip(*expected, strict=True), strict=True):
        agreement, warning = rules.judge(name, got, wanted, order.inspection.precision)
        if not warning and name in order.reference.unmoved_outputs:
            warning = f"The output {name} hardly changes with the generated inputs, so its agreement proves little."
        accuracy.outputs.append(agreement)
        accuracy.warnings += filter(None, [warning])
    accuracy.max_abs = max((each.max_abs for each in accuracy.outputs if each.max_abs is not None), default=None)
    accuracy.verdict = "pass" if all(each.verdict == "pass" for each in accuracy.outputs) else "fail"
    if accuracy.verdict == "fail":
        accuracy.warnings = []
    elif len(expected) == 1:
        accuracy.warnings.append("Only one sample was checked. Several real inputs are stronger evidence.")
    return accuracy


def _read_outputs(path: Path, per_sample: int, count: int) -> list[tensors.Sample]:
    try:
        outputs = tensors.read(path, per_sample)
        if len(outputs) != count:
            raise tensors.Malformed(f"it has {len(outputs)} samples, not {count}")
    except tensors.Malformed as error:
        raise problem(
            "outputs-damaged",
            "device",
            "The outputs that came back from the device are damaged.",
            "Check the device's storage and cable, and run the job again.",
            [str(error)],
        ) from error
    return outputs
