"""Divides an output into groups of parts that have a scale of their own, such as a detector's boxes and confidences."""

import itertools
from dataclasses import dataclass

import numpy as np

from workers.exchange.tensors import Array
from workers.verification.moments import Moments, Sums

_OTHER_SCALE = 10
# A few values can all be small by chance, so parts with fewer than this must be further apart.
_ENOUGH_VALUES = 4
# Up to so many parts each mean something. In a longer vector, a few small ones are features that hardly count.
_FEW_PARTS, _FEW_OF_MANY = 16, 0.1
_LEAST_PEAK_PROBABILITY, _ROUNDING = 0.05, 1e-3
SOFTMAX_SUM_ERROR = 0.05
_LENGTH_ERROR, _MOST_IN_EMBEDDING = 0.005, 0.7
# Values that are only ever 0 or 1 have the most variance that their mean allows, and evenly spread ones a third of it.
_MOST_SHARE_OF_VARIANCE = 0.4
# The mean of a quantity is at least this far from 0 and from 1, outright and in deviations.
_CLEAR_OF_ENDS, _CLEAR_DEVIATIONS = 0.05, 0.7


@dataclass(frozen=True)
class Group:
    chosen: Array  # Marks its elements, and broadcasts to a sample's shape.
    sums: Sums
    axis: int | None = None  # That along which the output was divided, if it was.
    magnitudes: str = ""  # Which values it has, if the output was divided by their size.
    is_embedding: bool = False  # Whether it has length 1. A rectified one lies between 0 and 1 too.

    @property
    def is_probabilities(self) -> bool:
        return not self.is_embedding and _are_probabilities(float(self.sums.low), float(self.sums.high))

    @property
    def place(self) -> str:
        """Begins a sentence about the group, or is empty for the whole output."""
        if self.axis is not None:
            return f"At {name_parts(np.flatnonzero(self.chosen), self.axis)}, "
        return self.magnitudes and f"In its values {self.magnitudes}, "


def name_parts(indices: Array, axis: int) -> str:
    if len(indices) == 1:
        return f"index {indices[0]} of axis {axis}"
    if indices[-1] - indices[0] == len(indices) - 1:
        return f"indices {indices[0]} to {indices[-1]} of axis {axis}"
    return f"indices {', '.join(map(str, indices[:5]))}{' and more' if len(indices) > 5 else ''} of axis {axis}"


def undivided(moments: Moments, magnitudes: str = "") -> Group:
    everything = np.ones([1] * len(moments.shape), bool)
    return Group(everything, moments.sums(everything), magnitudes=magnitudes, is_embedding=_is_embedding(moments))


def _is_embedding(moments: Moments) -> bool:
    squared_length = (moments.variation + moments.count * moments.mean**2).sum() / moments.samples
    # One confident probability among small ones has that length too.
    is_even_vector = sum(size > 1 for size in moments.shape) == 1 and moments.high.max() < _MOST_IN_EMBEDDING
    return bool(is_even_vector and abs(squared_length - 1) < _LENGTH_ERROR)


def groups(moments: Moments, magnitudes: str) -> list[Group]:
    """Divides along the shortest axis that has several scales. Probabilities share one, however small some are."""
    whole = undivided(moments, magnitudes)
    if whole.is_probabilities:
        return [whole]
    for axis, size in sorted(enumerate(moments.shape), key=lambda entry: entry[1]):
        if size > 1 and len(found := _by_scale(moments.sums(whole.chosen, axis))) > 1:
            shape = [size if other == axis else 1 for other in range(len(moments.shape))]
            marks = [np.isin(np.arange(size), indices).reshape(shape) for indices in found]
            return [Group(chosen, moments.sums(chosen), axis) for chosen in marks]
    return [whole]


def are_quantities(moments: Moments, group: Group, sums: Sums) -> Array:
    """Whether the group, or each part of it that `sums` has, measures something rather than scores it.

    Pixels and coordinates may also lie between 0 and 1. Unlike probabilities, they do not gather at the ends.
    """
    if not group.is_probabilities:
        return np.ones(sums.count.shape, bool)
    totals = (moments.mean.sum(axis, where=group.chosen) for axis, size in enumerate(moments.shape) if size > 1)
    if any((np.abs(each - 1) < SOFTMAX_SUM_ERROR).all() for each in totals):
        return np.zeros(sums.count.shape, bool)
    is_clear = np.minimum(sums.mean, 1 - sums.mean) >= np.maximum(_CLEAR_OF_ENDS, _CLEAR_DEVIATIONS * sums.deviation)
    return np.asarray(is_clear & (sums.deviation**2 <= _MOST_SHARE_OF_VARIANCE * sums.mean * (1 - sums.mean)))


def _by_scale(parts: Sums) -> list[Array]:
    """The indices of each group, from the largest scale to the smallest."""
    order = np.argsort(-parts.size, kind="stable")
    sizes = parts.size[order][parts.size[order] > 0]
    gap = _OTHER_SCALE ** max(_ENOUGH_VALUES / max(float(np.median(parts.count)), 1), 1)
    is_short = len(order) <= _FEW_PARTS
    if is_short:
        starts = [0]
        for position, size in enumerate(sizes):
            if size * gap < sizes[starts[-1]]:
                starts.append(position)
    else:
        starts = [0, *(np.flatnonzero(sizes[1:] * gap < sizes[:-1]) + 1)]
    found: list[Array] = []
    for start, end in itertools.pairwise([*starts, len(order)]):
        indices = order[start:end]
        if found and _belongs_with(parts, found[-1], indices, is_short=is_short):
            indices = np.concatenate([found.pop(), indices])
        found.append(indices)
    return found


def _belongs_with(parts: Sums, larger: Array, indices: Array, *, is_short: bool) -> bool:
    def are_probabilities(chosen: Array) -> bool:
        return _are_probabilities(parts.low[chosen].min(), parts.high[chosen].max())

    if are_probabilities(np.concatenate([larger, indices])):
        return True
    if is_short:
        return False
    # A rectifier that is nearly always off also stays between 0 and 1, but no sigmoid is exactly 0.
    is_rectified = parts.zeros[indices].sum() > parts.count[indices].sum() / 2
    return is_rectified or (len(indices) < _FEW_OF_MANY * len(parts.count) and not are_probabilities(indices))


def _are_probabilities(low: float, high: float) -> bool:
    return bool(low >= -_ROUNDING * high and _LEAST_PEAK_PROBABILITY <= high <= 1 + _ROUNDING)
