"""Warns when the upload's outputs suggest that its inputs are too small (starved) or too large (saturated)."""

from pathlib import Path

import numpy as np

from edgeweb.common.findings import Problem
from workers.exchange import tensors
from workers.exchange.messages import INPUTS, Model
from workers.verification import input_range
from workers.workloads.inference.samples import Recorded, Samples

_FEWEST_SAMPLES, _MOST_SAMPLES, _MOST_BYTES = 3, 16, 100_000_000
_FACTORS = {"starved": 255, "saturated": 1 / 255}
_WARNINGS = {
    "starved": "The upload looks starved: it answers these samples as it answers a blank one, and responds only when "
    "{name!r} is 255 times as large. Check the preprocessing; for images, try --preprocess raw.",
    "saturated": "The upload looks saturated: it is certain of nearly every answer, and is not when {name!r} is "
    "divided by 255. Check the preprocessing; for images, try --preprocess unit or imagenet.",
}


def warning(samples: Samples, model: Model, run: Recorded) -> str:
    """Returns the warning, or an empty string. The model is run again only if its outputs look suspicious."""
    reference, specs = run.reference, run.reference.signature.inputs
    floats = [index for index, spec in enumerate(specs) if spec.dtype.startswith("float")]
    has_state = samples.request.state or samples.request.sequence or reference.added_steps
    if reference.generated or has_state or not (reference.runtime and floats):
        return ""
    fitting = _MOST_BYTES * reference.samples // max(run.outputs.stat().st_size, 1)
    if (count := min(reference.samples, _MOST_SAMPLES, fitting)) < _FEWEST_SAMPLES:
        return ""
    chosen = np.linspace(0, reference.samples - 1, count).astype(int).tolist()
    every_input, every_output = tensors.read(run.inputs, len(specs)), _outputs(run)
    inputs, outputs = [every_input[at] for at in chosen], [every_output[at] for at in chosen]
    main = max(floats, key=lambda index: inputs[0][index].size)
    if not (symptom := input_range.suspect([sample[main] for sample in inputs], outputs)):
        return ""

    def rescale(folder: Path) -> None:
        scaled = [(inputs[0], 0.0), *((sample, _FACTORS[symptom]) for sample in inputs)]
        rows = ([*sample[:main], sample[main] * factor, *sample[main + 1 :]] for sample, factor in scaled)
        tensors.write(folder / INPUTS, rows)

    folder = samples.step.cached(samples.attempt.cache, "rescaling", [run.inputs, chosen, symptom], rescale)
    try:
        blank, *rescaled = _outputs(samples.record(model, reference.signature, folder / INPUTS))
    except Problem:
        return ""  # A model that rejects the other scale does not want it.
    is_confirmed = input_range.confirms(symptom, outputs, rescaled, blank)
    return _WARNINGS[symptom].format(name=specs[main].name) if is_confirmed else ""


def _outputs(run: Recorded) -> list[tensors.Sample]:
    return tensors.read(run.outputs, len(run.reference.signature.outputs))
