"""The precision that a job is exported at, and whether the exporter delivered it."""

from edgeweb.core.backends import BackendInfo, Precision
from edgeweb.core.results import Result
from edgeweb.core.signatures import Inspection
from workers.formats.registry import FORMATS
from workers.pipeline.samples import Samples

_NEARLY_ALL = 0.9


def lower_to(samples: Samples, inspection: Inspection, backend: BackendInfo) -> Precision | None:
    request, compiled = samples.request, FORMATS[inspection.format].compiled
    wanted = request.precision if request.precision != inspection.precision else None
    if wanted and (compiled or inspection.precision != "fp32"):
        arrival = "compiled" if compiled else f"as {inspection.precision}"
        samples.notes.append(f"The model arrived {arrival}, so it was left as it is and not made {wanted}.")
        wanted = None
    elif not (wanted or compiled) and inspection.precision == "fp32" and "fp32" not in backend.precisions:
        samples.notes.append("The NPU has no fp32, so the model runs in fp16. It is fastest with --precision int8.")
        wanted = "fp16"
    if request.calibration and wanted in (None, "fp16"):
        samples.notes.append("The calibration samples were not used, because nothing was quantized to integers.")
    return wanted


def was_lowered(samples: Samples, share: float, result: Result) -> bool:
    """`share` is that of the weights which the exporter lowered."""
    if not share:
        samples.notes.append(f"The backend can make none of this model's layers {result.precision}, so it stays fp32.")
        result.precision = "fp32"
    elif share < _NEARLY_ALL:
        samples.notes.append(f"The backend could make only {share:.0%} of the weights {result.precision}.")
    return bool(share)
