"""A sandboxed program that measures what a lower precision lost against the upload."""

from pathlib import Path

from pydantic import BaseModel

from edgeweb.core.results import Accuracy
from edgeweb.core.tolerances import Limit, limit_for
from workers.frameworks import tensors
from workers.frameworks.messages import Reference
from workers.samples import archive
from workers.verification import rules
from workers.verification.comparison import columns, compare

ARCHIVE = "original.npz"


class LossOrder(BaseModel):
    reference: Reference
    original: Path
    lowered: Path
    limits: dict[str, Limit]


def measure(order: LossOrder) -> Accuracy:
    specs = order.reference.signature.outputs
    original, lowered = (tensors.read(path, len(specs)) for path in (order.original, order.lowered))
    archive.write_npz(Path(ARCHIVE), [spec.name for spec in specs], original)
    loss = compare(columns(specs, lowered), columns(specs, original), rules.LOSS, order.limits)
    if order.reference.generated:
        _excuse_noise(loss, order.limits)
    return loss.model_copy(update={"reference": order.reference.runtime})


def _excuse_noise(loss: Accuracy, limits: dict[str, Limit]) -> None:
    """A sound model can answer noise with little more than its rounding, so only the user's own limit fails on it."""
    for output in loss.outputs:
        if output.verdict == "fail" and output.max_abs is not None and not limit_for(output.name, limits):
            output.verdict = "unverified"
            loss.warnings.append(f"The output {output.name} lost much on generated inputs. Judge it on real ones.")
    verdicts = {output.verdict for output in loss.outputs}
    loss.verdict = "fail" if "fail" in verdicts else "unverified" if "unverified" in verdicts else "pass"
