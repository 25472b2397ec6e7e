"""Chooses consecutive steps in which hidden state affects the outputs, so that a build which drops it fails."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edgeweb.modelfiles.signatures import Signature, TensorSpec
from workers.exchange.tensors import Array, Sample
from workers.samples import generation
from workers.samples.sessions import Session

FEWEST, MOST = 8, 32
# A delay line shows nothing until it has filled.
_MOST_FOR_A_DELAY = 128
_MOST_GUESSED_POSITIONS = 3
_NOTICEABLE = 1e-3


@dataclass(frozen=True)
class StepSequence:
    samples: list[Sample]  # As many as the model ran.
    changed: int  # In how many of them an output differs from that of a fresh model.


@dataclass(frozen=True)
class StateProber:
    session: Session
    signature: Signature
    feeds: Mapping[str, str]  # The user's --state, from output to input.
    fed: Mapping[str, Array]  # What those inputs are given in the first step.

    def choose(self, bases: Sequence[Sample], count: int) -> StepSequence:
        """Tries several ways to make steps from `bases`, and returns the one in which state matters most often."""
        best = StepSequence([], 0)
        for candidate in _candidates(self.signature.inputs, bases, count):
            trial = self.measure(candidate)
            if (trial.changed, len(trial.samples)) > (best.changed, len(best.samples)):
                best = trial
            if best.changed == count - 1:
                break
        if not best.changed and len(best.samples) == count < _MOST_FOR_A_DELAY:
            longer = self.measure(next(_candidates(self.signature.inputs, bases, _MOST_FOR_A_DELAY)))
            return longer if longer.changed else best
        return best

    def measure(self, samples: Sequence[Sample]) -> StepSequence:
        kept = list(self._play(samples))
        changed = 0
        for sample, answer in kept[1:]:
            fresh = next(StateProber(self.session, self.signature, {}, {})._play([sample]), None)
            changed += fresh is None or _differ(answer, fresh[1])
        return StepSequence([sample for sample, _ in kept], changed)

    def repeats(self, sample: Sample) -> int:
        """Returns how many times in a row a fresh model is seen to run this sample.

        Its cache may fill up, for example.
        """
        return max(sum(1 for _ in self._play([sample] * MOST)), 1)

    def _play(self, samples: Sequence[Sample]) -> Iterator[tuple[Sample, dict[str, Array]]]:
        """Runs the samples from fresh state and yields each with its outputs, until the model fails or gives NaN."""
        self.session.reset()
        fed, began_with_nan = self.fed, None
        for given in samples:
            sample = [fed.get(spec.name, array) for spec, array in zip(self.signature.inputs, given, strict=True)]
            try:
                answer = self.session.run([np.array(array) for array in sample])
            except Exception:  # Frameworks' errors have no common class.
                return
            has_nan = any(np.isnan(array).any() for array in answer.values())
            if began_with_nan is None:
                began_with_nan = has_nan
            if has_nan and not began_with_nan:
                return
            fed = {name: answer[output] for output, name in self.feeds.items()}
            yield sample, answer


def _candidates(specs: Sequence[TensorSpec], bases: Sequence[Sample], count: int) -> Iterator[list[Sample]]:
    given = [[bases[step % len(bases)][index] for step in range(count)] for index in range(len(specs))]
    generator = np.random.default_rng(0)
    varied = [_varied(spec, column, generator) for spec, column in zip(specs, given, strict=True)]

    def steps(columns: list[list[Array]], rising: Sequence[int] = ()) -> list[Sample]:
        columns = [_rising(column) if index in rising else column for index, column in enumerate(columns)]
        return [[column[step] for column in columns] for step in range(count)]

    integers = [index for index, column in enumerate(given) if column[0].dtype.kind in "iu"]
    named = [index for index in integers if generation.POSITIONS.search(specs[index].name)]
    yield steps(varied, named)
    if named:
        yield steps(varied)
    # A position may have any name. Token ids are the likelier to index a table.
    others = [index for index in integers if index not in named and given[index][0].itemsize >= 4]
    for index in sorted(others, key=lambda index: bool(specs[index].index_limit))[:_MOST_GUESSED_POSITIONS]:
        yield steps(varied, [*named, index])
    # A flag may tell the model to start afresh, or to go on.
    for flag in (False, True) if any(column[0].dtype == bool for column in given) else ():
        flagged = [[np.full_like(each, flag) if each.dtype == bool else each for each in column] for column in varied]
        yield steps(flagged, named)
    yield steps(given)


def _rising(column: list[Array]) -> list[Array]:
    """Returns positions that count from 0 along the last axis, continuing from one step to the next."""
    start, risen = 0, []
    for array in column:
        length = array.shape[-1] if array.ndim else 1
        positions = np.arange(start, start + length).reshape(array.shape[-1:])
        risen.append(np.broadcast_to(positions, array.shape).astype(array.dtype))
        start += length
    return risen


def _varied(spec: TensorSpec, column: list[Array], generator: np.random.Generator) -> list[Array]:
    """Varies an input that is the same in every step, within the range that it has."""
    first = column[0]
    is_constant = all(np.array_equal(first, array) for array in column)
    if not (is_constant and first.size) or first.dtype == bool or generation.is_setting(spec):
        return column

    def another(step: int) -> Array:
        if first.dtype.kind == "f":
            return np.asarray((first if first.any() else 1) * generator.uniform(0.25, 1, first.shape))
        if spec.index_limit:
            return generator.integers(0, min(spec.index_limit, np.iinfo(first.dtype).max), first.shape)
        if first.itemsize <= 2 and first.size > 1:
            return np.roll(first, step, int(np.argmax(first.shape)))
        return generator.integers(min(first.min(), 0), max(first.max(), 1), first.shape, endpoint=True)

    return [first, *(np.asarray(another(step)).astype(first.dtype) for step in range(1, len(column)))]


def _differ(one: Mapping[str, Array], other: Mapping[str, Array]) -> bool:
    for name, array in one.items():
        if name not in other or array.shape != other[name].shape:
            return True
        ours, theirs = array.astype(np.float64), other[name].astype(np.float64)
        sizes = np.abs(ours[np.isfinite(ours)])
        typical = float(np.median(sizes)) if sizes.size else 0
        if not np.allclose(ours, theirs, _NOTICEABLE, _NOTICEABLE * typical, equal_nan=True):
            return True
    return False
