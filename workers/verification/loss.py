"""A sandboxed program that measures what a lower precision lost against the upload."""

from pathlib import Path

from pydantic import BaseModel

from edgeweb.core.results import Accuracy
from edgeweb.core.tolerances import Limit
from workers.frameworks import tensors
from workers.frameworks.messages import Reference
from workers.samples import archive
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
    # Any precision's loss is judged as a quantizer's is.
    loss = compare(columns(specs, lowered), columns(specs, original), "int8", order.limits)
    return loss.model_copy(update={"reference": order.reference.runtime})
