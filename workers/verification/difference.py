"""How far one output is from its reference, over all samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeweb.modelfiles.shapes import shape_text
from edgeweb.protocol.layers import PERFECT_DB
from workers.exchange.tensors import Array


class Incomparable(Exception):
    """No number describes the difference. The message says why."""


@dataclass
class Difference:
    """Totals over the reference's finite values. `error` and `energy` are sums of squares."""

    values: int = 0
    unequal: int = 0
    max_abs: float = 0
    magnitude: float = 0  # The reference's largest.
    error: float = 0
    energy: float = 0


def snr_db(signal: float, error: float) -> float:
    """Returns the ratio of two sums of squares in dB, within ±PERFECT_DB."""
    if error == 0:
        return PERFECT_DB
    ratio = signal / error
    return max(min(10 * math.log10(ratio), PERFECT_DB), -PERFECT_DB) if ratio > 0 else -PERFECT_DB


def measure(outputs: Sequence[Array], references: Sequence[Array]) -> Difference:
    difference = Difference()
    with np.errstate(over="ignore", invalid="ignore"):
        for number, (output, reference) in enumerate(zip(outputs, references, strict=True), 1):
            _require_comparable(output, reference, f" in sample {number}" if len(outputs) > 1 else "")
            finite = np.isfinite(reference)
            wanted = reference[finite].astype(np.float64)
            error = np.abs(output[finite].astype(np.float64) - wanted)
            difference.values += wanted.size
            difference.unequal += int(np.count_nonzero(output[finite] != reference[finite]))
            difference.max_abs = max(difference.max_abs, float(error.max(initial=0)))
            difference.magnitude = max(difference.magnitude, float(np.abs(wanted).max(initial=0)))
            difference.error += float(error @ error)
            difference.energy += float(wanted @ wanted)
    if not math.isfinite(difference.max_abs):
        raise Incomparable("Its values differ by more than a number can hold.")
    return difference


def _require_comparable(output: Array, reference: Array, where: str) -> None:
    if output.dtype != reference.dtype:
        raise Incomparable(f"Its type is {output.dtype.name}{where}, not {reference.dtype.name}.")
    if output.shape != reference.shape:
        raise Incomparable(f"Its shape is {shape_text(output.shape)}{where}, not {shape_text(reference.shape)}.")
    special = ~(np.isfinite(output) & np.isfinite(reference))
    if not np.array_equal(output[special], reference[special], equal_nan=True):
        raise Incomparable(f"It has NaN or infinity in other places than the reference{where}.")
