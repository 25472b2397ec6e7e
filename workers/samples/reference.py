"""Runs samples through a model in its own framework. A format supplies the session; the rest is the same for all."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from edgeweb.common.findings import problem
from edgeweb.common.units import plural
from edgeweb.modelfiles.signatures import Signature
from edgeweb.protocol import request_checks
from workers.exchange import tensors
from workers.exchange.messages import INPUTS, OUTPUTS, GeneratedInputs, Reference, ReferenceRequest, Steps
from workers.exchange.tensors import Array, Sample
from workers.samples import generation, steps
from workers.samples.recorder import Recorder, lines_of
from workers.samples.sessions import Carrying, Session

# Outputs that move by less than this, relative to their size, would pass the float32 rule with any input.
_NOTICEABLE = 1e-3
_LEAST_MASK = 1e3


def run(session: Session, order: ReferenceRequest) -> Reference:
    session = Carrying(session, order.model.state) if order.model.state else session
    if isinstance(order.inputs, Path):
        given = tensors.read(order.inputs, len(order.signature.inputs))
        if order.recorded and not order.signature.inputs:
            given *= order.recorded[0]
        return _record(session, order, given, given[: steps.MOST])
    wanted = order.inputs
    recipe, unmoved = _choose_recipe(session, order, wanted)
    count = wanted.count if order.signature.inputs else 1
    samples: Iterable[Sample] = _generate(order, wanted, recipe, count)
    bases = list(_generate(order, wanted, recipe, steps.FEWEST)) if session.has_hidden_state else []
    if bases and order.sequence and count > 1:
        samples = steps.Prober(session, order.signature, order.state, {}).choose(list(samples), count).samples[:count]
    reference = _record(session, order, samples, bases)
    generated = recipe.describe(reference.signature.inputs)
    return reference.model_copy(update={"generated": generated, "unmoved_outputs": unmoved})


def record_inputs(order: ReferenceRequest) -> Reference:
    """For a model that cannot be run here. It has no outputs."""
    recipe, given = generation.RECIPES[0], order.inputs
    if isinstance(given, Path):
        samples = tensors.read(given, len(order.signature.inputs))
    else:
        samples = list(_generate(order, given, recipe, given.count if order.signature.inputs else 1))
    tensors.write(Path(INPUTS), samples)
    Path(OUTPUTS).touch()
    request_checks.require_named(order.state, order.signature.outputs, "output")
    generated = "" if isinstance(given, Path) else recipe.describe(order.signature.inputs)
    signature, sequence = order.signature, order.sequence
    return Reference(runtime="", samples=len(samples), sequence=sequence, signature=signature, generated=generated)


def _generate(
    order: ReferenceRequest, wanted: GeneratedInputs, recipe: generation.Recipe, count: int
) -> Iterator[Sample]:
    specs = [spec.model_copy(update={"dtype": spec.concrete_dtype}) for spec in order.signature.inputs]
    for seed in range(wanted.first_seed, wanted.first_seed + count):
        pairs = zip(specs, generation.generate(specs, wanted.shapes, recipe, seed), strict=True)
        yield [np.zeros_like(array) if spec.name in order.state.values() else array for spec, array in pairs]


def _record(session: Session, order: ReferenceRequest, samples: Iterable[Sample], bases: list[Sample]) -> Reference:
    """Steps are made from `bases`, for a model that turns out to have hidden state."""
    total, added = order.recorded or (sys.maxsize, 0)
    layout, matters, repeats = Steps(sequence=order.sequence, added=added), False, 0
    with Path(INPUTS).open("wb") as inputs_file, Path(OUTPUTS).open("wb") as outputs_file:
        recorder = Recorder(session, order, inputs_file, outputs_file)
        for index, sample in enumerate(samples):
            recorder.run(sample, afresh=layout.starts_afresh(index, total))
        if session.has_hidden_state and not order.recorded:
            added, matters = _add_steps(session, order, recorder, bases or recorder.first)
            repeats = steps.Prober(session, order.signature, {}, {}).repeats(recorder.last)
    then = f", and {plural(added, 'consecutive step')} to check its hidden state," if added else ""
    print(f"Ran {plural(recorder.count - added, 'sample')}{then} in {session.runtime}")
    return Reference(
        runtime=session.runtime,
        samples=recorder.count,
        added_steps=added,
        sequence=order.sequence,
        hidden_state=session.has_hidden_state,
        state_matters=matters,
        most_repeats=repeats,
        signature=Signature(
            method=order.signature.method, inputs=recorder.inputs.specs, outputs=recorder.outputs.specs
        ),
        largest_inputs=recorder.inputs.largest,
    )


def _add_steps(session: Session, order: ReferenceRequest, recorder: Recorder, bases: list[Sample]) -> tuple[int, bool]:
    """Returns how many it added, and whether state matters. The user's own steps do, if it matters in them."""
    if order.sequence and steps.Prober(session, order.signature, {}, {}).measure(recorder.first).changed:
        return 0, True
    prober = steps.Prober(session, order.signature, order.state, recorder.fed)
    trial = prober.choose(bases, max(len(bases), steps.FEWEST))
    if len(trial.samples) < 2:
        return 0, False
    for index, sample in enumerate(trial.samples):
        recorder.run(sample, afresh=index == 0)
    return len(trial.samples), trial.changed > 0


def _choose_recipe(
    session: Session, order: ReferenceRequest, wanted: GeneratedInputs
) -> tuple[generation.Recipe, list[str]]:
    """The first whose outputs are finite and depend on the input, else the nearest to that."""
    tried, errors = [], []

    def answer(sample: Sample) -> dict[str, Array]:
        session.reset()
        return session.run(sample)

    for recipe in generation.RECIPES:
        try:
            # Always the same seeds, so that calibration gets the recipe that the samples got.
            first, second = map(answer, _generate(order, wanted.model_copy(update={"first_seed": 0}), recipe, 2))
        except Exception as error:
            errors.append(error)
            continue
        unmoved = [name for name in first if name in second and not _differ(first[name], second[name])]
        finite = all(np.isfinite(array).all() for array in first.values())
        if finite and len(unmoved) < len(first):
            return recipe, unmoved
        tried.append((not finite, recipe, unmoved))
    if not tried:
        raise problem(
            "no-valid-inputs",
            "request",
            f"The model fails in {session.runtime} on every kind of input that edgeweb generated.",
            "Supply real inputs with --inputs, or give its free axes other sizes with --shape.",
            lines_of(errors[0]),
        )
    return min(tried, key=lambda entry: entry[0])[1:]


def _differ(one: Array, other: Array) -> bool:
    if one.shape != other.shape:
        return True
    with np.errstate(invalid="ignore"):
        change = np.abs(one.astype(np.float64) - other)
    sizes = np.abs(one.astype(np.float64))
    # A mask, such as -1e9 among logits, says nothing about the scale of the values that move.
    counted = np.isfinite(sizes) & ((sizes < _LEAST_MASK) | (change > _NOTICEABLE * sizes))
    return bool((change > _NOTICEABLE * sizes[counted].max(initial=0)).any())
