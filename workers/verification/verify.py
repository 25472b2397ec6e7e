"""Compares a device's outputs with the reference, the upload and the user's own, and packs them for download."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from edgeweb.common.findings import problem
from edgeweb.protocol.results import Accuracy, Movement, OutputAgreement
from edgeweb.protocol.tolerances import Limit, limit_for
from workers.exchange import tensors
from workers.exchange.messages import Reference
from workers.exchange.tensors import Sample
from workers.samples import archive
from workers.verification import movement
from workers.verification.comparison import Columns, Criteria, columns, compare, summed_up
from workers.verification.difference import Incomparable, measure
from workers.verification.loss import discount_noise
from workers.verification.movement import BaselineFiles
from workers.verification.rules import Arithmetic

ARCHIVES = ("inputs.npz", "outputs.npz", "reference.npz")
# The reference of a model that has no other.
EXPECTED = "the expected outputs that were supplied"
_NO_REFERENCE = "A compiled model has no reference to compare with; supply its right answers with --expected."
# Two correct builds differ by about as much as either loses, so one may be this much worse than the loss, up to a cap.
_BEYOND_LOSS_DB, _MOST_DB_ASKED, _LIKE_LOSS_DB = 10, 25, 3
# Below this, an output has next to nothing of its reference.
_RUINED_DB = 6


class Expected(BaseModel):
    """Outputs that the user supplied."""

    names: list[str]
    tensors: Path


class Original(BaseModel):
    """The upload's own outputs, in a job whose reference is the quantized model."""

    tensors: Path
    loss: list[OutputAgreement]
    loss_limits: dict[str, Limit]


class VerifyRequest(BaseModel):
    reference: Reference
    arithmetic: Arithmetic
    limits: dict[str, Limit]
    state: dict[str, str]
    inputs: Path
    reference_outputs: Path
    original: Original | None = None
    expected: Expected | None = None
    baseline: BaselineFiles | None = None
    outputs: Path
    folder: Path | None = None  # For the archives. A sandboxed program writes where it starts.

    def archive(self, name: str) -> Path:
        return Path(self.folder or "", name)

    @property
    def paths(self) -> list[Path]:
        others = [each.tensors for each in (self.original, self.expected) if each]
        earlier = [self.baseline.inputs, self.baseline.outputs] if self.baseline else []
        return [self.inputs, self.reference_outputs, self.outputs, *others, *earlier]

    @property
    def given(self) -> int:
        """How many samples come before the steps that were added."""
        return self.reference.samples - self.reference.added_steps


class Verified(BaseModel):
    accuracy: Accuracy
    end_to_end: list[OutputAgreement] = []
    against_baseline: Movement | None = None

    @property
    def is_wrong(self) -> bool:
        return self.accuracy.verdict == "fail"


def verify(request: VerifyRequest) -> Verified:
    specs = request.reference.signature.outputs
    names = [spec.name for spec in specs]
    outputs = read_outputs(request.outputs, len(names), request.reference.samples)
    inputs = _inputs_on_device(request, [dict(zip(names, sample, strict=True)) for sample in outputs])
    input_names = [spec.name for spec in request.reference.signature.inputs]
    archive.write_npz(request.archive("inputs.npz"), input_names, inputs)
    archive.write_npz(request.archive("outputs.npz"), names, outputs[: request.given])

    found, criteria = columns(specs, outputs), _criteria(request)
    accuracy = (
        _against_reference(request, found, criteria) if request.reference.runtime else _against_nothing(request, found)
    )
    verified = Verified(accuracy=accuracy, end_to_end=_against_original(request, found, criteria))
    # Others' outputs may come from any precision, so a quantized model is compared with them by the lossy rule.
    criteria = dataclasses.replace(
        criteria, arithmetic="lossy" if request.original else request.arithmetic, added_steps=0
    )
    found = {name: column[: request.given] for name, column in found.items()}
    if request.expected:
        _add_expected(accuracy, request, request.expected, found, criteria)
    if request.baseline:
        fed = [name in request.state.values() for name in input_names]
        verified.against_baseline = movement.measure(request.baseline, inputs, fed, found, criteria)
    summed_up(accuracy)
    return verified


def _criteria(request: VerifyRequest) -> Criteria:
    reference, loss = request.reference, request.original.loss if request.original else []
    least_db = {each.name: min((each.snr_db or 0) - _BEYOND_LOSS_DB, _MOST_DB_ASKED) for each in loss}
    specs = reference.signature.outputs
    return Criteria(
        specs, request.arithmetic, request.limits, least_db, reference.added_steps, reference.unmoved_outputs
    )


def _against_reference(request: VerifyRequest, found: Columns, criteria: Criteria) -> Accuracy:
    references = tensors.read(request.reference_outputs, len(found))
    archive.write_npz(request.archive("reference.npz"), list(found), references[: request.given])
    wanted = columns(criteria.specs, references)
    accuracy = compare(found, wanted, criteria)
    for output in accuracy.outputs if request.arithmetic == "lossy" else ():
        if output.verdict != "pass" and output.snr_db is not None and not limit_for(output.name, request.limits):
            _excuse_drift(output, request)
    accuracy.reference = request.reference.runtime
    accuracy.drift = [_drift(found, wanted, request.state, step) for step in range(request.given) if request.state]
    return accuracy


def _excuse_drift(output: OutputAgreement, request: VerifyRequest) -> None:
    """Softens a failure that is no larger than the quantization loss, or that was seen only on generated inputs.

    Correct integer kernels drift apart by about as much as the model loses, which can be much.
    """
    assert output.snr_db is not None
    lost = (
        next((each for each in request.original.loss if each.name == output.name), None) if request.original else None
    )
    is_lossy = (
        request.original and lost and (lost.verdict != "pass" or limit_for(lost.name, request.original.loss_limits))
    )
    if lost and is_lossy and output.max_abs and output.snr_db >= (lost.snr_db or 0) - _LIKE_LOSS_DB:
        # The comparison with the upload still judges what the two come to together.
        output.verdict, output.detail, output.rule = "pass", "", "no further off than the loss itself"
    elif request.reference.generated and output.verdict == "fail" and output.snr_db >= _RUINED_DB:
        output.verdict = "unverified"
        output.detail = f"{output.detail[:-1]}, but on generated inputs; supply real ones with --inputs."


def _against_nothing(request: VerifyRequest, found: Columns) -> Accuracy:
    outputs = [
        OutputAgreement(
            name=name, dtype=it.dtype.name, shape=list(it.shape), verdict="unverified", detail=_NO_REFERENCE
        )
        for name, (it, *_) in found.items()
    ]
    return Accuracy(samples=request.given, outputs=outputs)


def _against_original(request: VerifyRequest, found: Columns, criteria: Criteria) -> list[OutputAgreement]:
    """Compares the device's outputs with the upload's own.

    The loss and the device's error add up, so each can be within its rule while their sum is not.
    """
    if not request.original:
        return []
    original = columns(criteria.specs, tensors.read(request.original.tensors, len(found)))
    limits = _either_limit(request, list(found))
    outputs = compare(
        found, original, dataclasses.replace(criteria, arithmetic="lossy", limits=limits, least_db={})
    ).outputs
    for output in outputs if request.reference.generated else ():
        discount_noise(output, limits.get(output.name))
    return outputs


def _add_expected(
    accuracy: Accuracy, request: VerifyRequest, given: Expected, found: Columns, criteria: Criteria
) -> None:
    specs = [spec for spec in criteria.specs if spec.name in given.names]
    expected = columns(specs, tensors.read(given.tensors, len(specs)))
    second = compare(found, expected, dataclasses.replace(criteria, limits=_either_limit(request, given.names)))
    if request.reference.runtime:
        accuracy.expected = second.outputs
    else:
        judged = {output.name: output for output in second.outputs}
        accuracy.reference, accuracy.warnings = EXPECTED, second.warnings
        accuracy.outputs = [judged.get(output.name, output) for output in accuracy.outputs]


def _either_limit(request: VerifyRequest, names: Sequence[str]) -> dict[str, Limit]:
    """Returns each output's --limit or else its --loss-limit, since an accepted loss is part of these comparisons."""
    loss_limits = request.original.loss_limits if request.original else {}
    return {name: limit for name in names if (limit := limit_for(name, request.limits) or limit_for(name, loss_limits))}


def _inputs_on_device(request: VerifyRequest, outputs: list[dict[str, tensors.Array]]) -> list[Sample]:
    """Returns the inputs as the device had them: with its own outputs as state, where the file has the reference's."""
    names = [spec.name for spec in request.reference.signature.inputs]
    samples = tensors.read(request.inputs, len(names))[: request.given]
    for sample, before in zip(samples[1:], outputs, strict=False):
        for output, fed in request.state.items():
            sample[names.index(fed)] = before[output]
    return samples


def _drift(found: Columns, wanted: Columns, state: dict[str, str], step: int) -> float | None:
    try:
        return max(measure([found[name][step]], [wanted[name][step]]).max_abs for name in state)
    except Incomparable:
        return None


def read_outputs(path: Path, per_sample: int, count: int) -> list[tensors.Sample]:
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
