"""Runs samples through a model in its own framework. A format supplies the session; the rest is the same for all."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import numpy as np

from edgeweb.core.findings import problem
from edgeweb.core.shapes import Shapes
from edgeweb.core.units import plural
from workers.frameworks import tensors
from workers.frameworks.messages import INPUTS, OUTPUTS, Generation, Reference, ReferenceOrder
from workers.frameworks.tensors import Sample
from workers.samples import generation

# Outputs that move by less than this, relative to their size, would pass the float32 rule with any input.
_NOTICEABLE = 1e-3


class Session(Protocol):
    runtime: str

    def run(self, inputs: Sample) -> Sample: ...


def run(session: Session, order: ReferenceOrder) -> Reference:
    specs = order.inspection.inputs
    if isinstance(order.inputs, Path):
        return _record(session, order, tensors.read(order.inputs, len(specs)))
    recipe, unmoved = _choose_recipe(session, order, order.inputs)
    seeds = range(order.inputs.count if specs else 1)
    reference = _record(session, order, (generation.generate(specs, order.inputs.shapes, recipe, n) for n in seeds))
    return reference.model_copy(update={"generated": recipe.describe(specs), "unmoved_outputs": unmoved})


def _record(session: Session, order: ReferenceOrder, samples: Iterable[Sample]) -> Reference:
    seen: list[set[tuple[int, ...]]] = [set() for _ in order.inspection.inputs]
    count = 0
    with Path(INPUTS).open("wb") as inputs, Path(OUTPUTS).open("wb") as outputs:
        for count, sample in enumerate(samples, 1):
            tensors.append(inputs, sample)
            try:
                tensors.append(outputs, session.run([np.array(array) for array in sample]))
            except Exception as error:
                raise problem(
                    "inputs-rejected",
                    "request",
                    f"The model itself fails on sample {count} of the inputs, in {session.runtime}.",
                    "Check the inputs' shapes and the range of their values, such as token ids beyond the vocabulary.",
                    _lines(error),
                ) from error
            for shapes, array in zip(seen, sample, strict=True):
                shapes.add(array.shape)
    print(f"Ran {plural(count, 'sample')} in {session.runtime} for the reference")
    steady: Shapes = {
        spec.name: list(shapes.pop())
        for spec, shapes in zip(order.inspection.inputs, seen, strict=True)
        if len(shapes) == 1
    }
    return Reference(runtime=session.runtime, samples=count, shapes=steady)


def _choose_recipe(session: Session, order: ReferenceOrder, wanted: Generation) -> tuple[generation.Recipe, list[str]]:
    """The first whose outputs are finite and depend on the input, else the nearest to that."""
    tried, errors = [], []
    for recipe in generation.RECIPES:
        try:
            first, second = (
                session.run(generation.generate(order.inspection.inputs, wanted.shapes, recipe, seed))
                for seed in (0, 1)
            )
        except Exception as error:
            errors.append(error)
            continue
        pairs = zip(order.inspection.outputs, first, second, strict=True)
        unmoved = [spec.name for spec, one, other in pairs if not _differ(one, other)]
        finite = all(np.isfinite(array).all() for array in first)
        if finite and len(unmoved) < len(first):
            return recipe, unmoved
        tried.append((not finite, recipe, unmoved))
    if not tried:
        raise problem(
            "no-valid-inputs",
            "request",
            f"The model fails in {session.runtime} on every kind of input that edgeweb generated.",
            "Supply real inputs with --inputs, or give its free axes other sizes with --shape.",
            _lines(errors[0]),
        )
    return min(tried, key=lambda entry: entry[0])[1:]


def _differ(one: tensors.Array, other: tensors.Array) -> bool:
    if one.shape != other.shape:
        return True
    with np.errstate(invalid="ignore"):
        change = np.abs(one.astype(np.float64) - other)
    size = np.abs(one[np.isfinite(one)].astype(np.float64)).max(initial=1)
    return bool((change > _NOTICEABLE * size).any())


def _lines(error: Exception) -> list[str]:
    return [line[:1000] for line in (str(error) or repr(error)).strip().splitlines()[:8]]
