"""Tells from a model's own answers whether its inputs are on another scale than it was trained on."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from workers.exchange.tensors import Array, Sample

Symptom = Literal["starved", "saturated"]

_SMALL_PEAK, _LARGE_PEAK = 4, 32
# Shares of an output's variance. Below the first, samples get much the same answer.
_ALIKE, _LIKE_A_BLANK, _LIVELIER = 0.05, 0.05, 10
# A logit this far ahead leaves the other classes less than a millionth.
_CERTAIN_MARGIN, _AT_RAIL = 14, 1e-6
_MOSTLY, _SELDOM = 0.9, 0.5


def suspect(inputs: Sequence[Array], outputs: Sequence[Sample]) -> Symptom | None:
    """Returns the symptom if the outputs suggest inputs of the wrong scale. Only a rescaled run can confirm it.

    `inputs` has one input's array in each sample.
    """
    peak, columns = max(float(np.abs(each).max(initial=0)) for each in inputs), _columns(outputs)
    if not columns or all(np.array_equal(each, inputs[0]) for each in inputs):
        return None
    if 0 < peak <= _SMALL_PEAK and max(map(_liveliness, columns)) < _ALIKE:
        return "starved"
    return "saturated" if peak >= _LARGE_PEAK and max(map(_certainty, columns)) >= _MOSTLY else None


def confirms(symptom: Symptom, outputs: Sequence[Sample], rescaled: Sequence[Sample], blank: Sample) -> bool:
    """Whether rescaling removed the symptom, given the outputs for the rescaled samples and for one of all zeros."""
    before, after, empty = (_columns(each) for each in (outputs, rescaled, [blank]))
    if not len(before) == len(after) == len(empty):
        return False
    if symptom == "starved":
        is_like_blank = all(
            column.shape[1:] == one.shape[1:] and np.square(column - one).mean() <= _LIKE_A_BLANK * column.var()
            for column, one in zip(before, empty, strict=True)
        )
        return is_like_blank and max(map(_liveliness, after)) > max(_LIVELIER * max(map(_liveliness, before)), _ALIKE)
    return max(map(_certainty, after)) <= _SELDOM and max(map(_liveliness, after)) >= _ALIKE


def _columns(samples: Sequence[Sample]) -> list[Array]:
    """Returns each output that is finite floats of one shape, as a matrix with a row for each sample."""
    alike = [column for column in zip(*samples, strict=True) if len({each.shape for each in column}) == 1]
    stacked = [np.stack(column).reshape(len(column), -1) for column in alike if column[0].size]
    return [each.astype(float) for each in stacked if each.dtype.kind == "f" and np.isfinite(each).all()]


def _liveliness(column: Array) -> float:
    """The share of the output's variance that comes from the samples."""
    whole = column.var() if column.shape[1] > 1 else np.square(column).mean()
    return float(column.var(0).mean() / whole) if whole else 0


def _certainty(column: Array) -> float:
    """Returns the share of samples whose output is saturated: at 0 or 1, or with one logit far ahead."""
    if np.abs(column).max() <= 1:
        size = np.abs(column)
        return float(((size < _AT_RAIL) | (size > 1 - _AT_RAIL)).all(1).mean()) if size.max() > _SELDOM else 0
    if column.shape[1] < 2 or column.min() >= 0:
        return 0
    second, first = np.partition(column, -2)[:, -2:].T
    return float(np.mean(first - second > _CERTAIN_MARGIN))
