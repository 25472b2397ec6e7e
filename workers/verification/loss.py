"""A sandboxed program that measures what a lower precision lost against the upload."""

from pathlib import Path

from pydantic import BaseModel

from edgeweb.protocol.results import Accuracy, OutputAgreement
from edgeweb.protocol.tolerances import Limit, limit_for
from workers.exchange import tensors
from workers.exchange.messages import Reference
from workers.samples import archive
from workers.verification import rules
from workers.verification.comparison import Standard, columns, compare, summed_up

ARCHIVE = "original.npz"
ONLY_NOISE = "Its loss was measured only on generated inputs; supply real ones with --inputs or --calibration."


class LossRequest(BaseModel):
    reference: Reference
    original: Path
    lowered: Path
    loss_limits: dict[str, Limit]  # In place of the usual rule.
    limits: dict[str, Limit]  # On the whole way to the device, and so on this part of it too.


def measure(order: LossRequest) -> Accuracy:
    reference, specs = order.reference, order.reference.signature.outputs
    original, lowered = (tensors.read(path, len(specs)) for path in (order.original, order.lowered))
    given = original[: reference.samples - reference.added_steps]
    archive.write_npz(Path(ARCHIVE), [spec.name for spec in specs], given)
    standard = Standard(specs, "lossy", order.loss_limits, {}, reference.added_steps, reference.unmoved_outputs)
    loss = compare(columns(specs, lowered), columns(specs, original), standard)
    for output in loss.outputs:
        if reference.generated:
            discount_noise(output, limit_for(output.name, order.loss_limits))
        if (limit := limit_for(output.name, order.limits)) and output.verdict != "fail":
            breach = rules.within_limit(output, limit)
            if breach.verdict == "fail":
                output.verdict, output.detail, output.rule = "fail", breach.reason, f"{limit}, as requested"
    return summed_up(loss).model_copy(update={"reference": reference.runtime})


def discount_noise(output: OutputAgreement, limit: Limit | None) -> None:
    """A sound model can answer noise badly and a broken one well, so only the user's own limit fails on it."""
    if output.max_abs is not None and not (limit and output.verdict == "fail"):
        output.verdict, output.detail = "unverified", ONLY_NOISE
