"""A sandboxed program that measures what quantizing or converting to fp16 lost, compared with the upload."""

from pathlib import Path

from pydantic import BaseModel

from edgeweb.protocol.results import Accuracy, OutputAgreement
from edgeweb.protocol.tolerances import Limit, limit_for
from workers.exchange import tensors
from workers.exchange.messages import Reference
from workers.samples import archive
from workers.verification import rules
from workers.verification.comparison import Criteria, columns, compare, summed_up

ARCHIVE = "original.npz"
ONLY_NOISE = "Its loss was measured only on generated inputs; supply real ones with --inputs or --calibration."


class LossRequest(BaseModel):
    reference: Reference
    original: Path
    quantized: Path
    loss_limits: dict[str, Limit]  # In place of the usual rule.
    limits: dict[str, Limit]  # On the whole way to the device, and so on this part of it too.


def measure(request: LossRequest) -> Accuracy:
    reference, specs = request.reference, request.reference.signature.outputs
    original, quantized = (tensors.read(path, len(specs)) for path in (request.original, request.quantized))
    given = original[: reference.samples - reference.added_steps]
    archive.write_npz(Path(ARCHIVE), [spec.name for spec in specs], given)
    criteria = Criteria(specs, "lossy", request.loss_limits, {}, reference.added_steps, reference.unmoved_outputs)
    loss = compare(columns(specs, quantized), columns(specs, original), criteria)
    for output in loss.outputs:
        if reference.generated:
            discount_noise(output, limit_for(output.name, request.loss_limits))
        if (limit := limit_for(output.name, request.limits)) and output.verdict != "fail":
            breach = rules.within_limit(output, limit)
            if breach.verdict == "fail":
                output.verdict, output.detail, output.rule = "fail", breach.reason, f"{limit}, as requested"
    return summed_up(loss).model_copy(update={"reference": reference.runtime})


def discount_noise(output: OutputAgreement, limit: Limit | None) -> None:
    """Marks an output that was measured on generated inputs as unverified, unless it fails the user's own limit.

    A correct model can answer noise badly, and a broken one well.
    """
    if output.max_abs is not None and not (limit and output.verdict == "fail"):
        output.verdict, output.detail = "unverified", ONLY_NOISE
