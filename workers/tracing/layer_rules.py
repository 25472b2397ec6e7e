"""Whether what one layer adds on the target is more than rounding. docs/layers.md gives the rules."""

import math
from collections.abc import Sequence

from edgeweb.protocol.layers import TargetError, error_text
from workers.exchange.tensors import Array
from workers.tracing.messages import Probe
from workers.verification import rules
from workers.verification.difference import Difference, Incomparable, measure

# Relative to the tensor's largest value, and then absolute, for a tensor that is all but zero.
_FP32_LIMITS, _FP16_LIMITS = (1e-4, 1e-6), (1e-2, 1e-4)
# A correct integer kernel rounds some values the other way, and an NPU computes curves from lookup tables.
_USUAL_STEPS, _MOST_STEPS = 1, 8
_LARGEST_ERROR = 1e6


def relative_error(found: Sequence[Array], wanted: Sequence[Array]) -> float | None:
    """Returns the relative RMS error or, for labels and masks, the share that differs.

    None if they are incomparable.
    """
    try:
        difference = measure(found, wanted)
    except Incomparable:
        return None
    dtype = wanted[0].dtype
    if dtype.kind == "b" or (dtype.kind != "f" and dtype.itemsize > 2):
        return difference.unequal / max(difference.values, 1)
    ratio = difference.error / difference.energy if difference.energy else float(difference.error > 0)
    return min(math.sqrt(ratio), _LARGEST_ERROR) if math.isfinite(ratio) else _LARGEST_ERROR


def judge(
    probe: Probe, found: Sequence[Array], whole: Sequence[Array], alone: Sequence[Array], precision: str
) -> TargetError:
    """Compares a layer's output on the target, `found`, with the reference's.

    `whole` was computed from the reference's own inputs to the layer, and `alone` from those that it had on the target.
    """
    added = relative_error(found, alone)
    try:
        detail = _excess(probe, found, alone, measure(found, alone), precision)
    except Incomparable as reason:
        detail = str(reason)
    if detail and added is not None:
        detail = f"It adds an error of {error_text(added)}. {detail}"
    return TargetError(accumulated=relative_error(found, whole), added=added, departs=bool(detail), detail=detail)


def worst(errors: Sequence[TargetError]) -> TargetError:
    """Returns the worst error among a layer's outputs."""
    return max(errors, key=lambda error: (error.departs, math.inf if error.added is None else error.added))


def _excess(probe: Probe, found: Sequence[Array], alone: Sequence[Array], off: Difference, precision: str) -> str:
    # The rounding of layers in a row adds up like noise.
    slack = math.sqrt(probe.span)
    if probe.step:
        usual, most = math.sqrt(off.error / max(off.values, 1)) / probe.step, off.max_abs / probe.step
        within = usual <= _USUAL_STEPS * slack and most <= _MOST_STEPS * slack
        return "" if within else f"It is off by {usual:.2g} steps on average, and by up to {most:.0f}."
    # An NPU computes in fp16 whatever a quantized model leaves in float.
    exact = precision == "fp32" and found[0].dtype.name != "float16"
    if found[0].dtype.kind != "f":
        return rules.judge(probe.layer, found, alone, rules.Rule("fp32" if exact else "fp16")).agreement.detail
    relative, absolute = _FP32_LIMITS if exact else _FP16_LIMITS
    limit = (relative * off.magnitude + absolute) * slack
    return "" if off.max_abs <= limit else f"It is off by up to {off.max_abs:.3g}, and rounding explains {limit:.2g}."
