"""Holds all of a run's outputs against another run's."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgeweb.core.results import Accuracy
from edgeweb.core.signatures import TensorSpec
from edgeweb.core.tolerances import Limit, limit_for
from workers.frameworks.tensors import Array, Sample
from workers.samples import images
from workers.verification import rules

Columns = dict[str, Sample]  # For each output, its array in every sample.


def columns(specs: Sequence[TensorSpec], samples: Sequence[Sample]) -> Columns:
    """What the outputs mean, which is not always what their bytes are."""
    found = {spec.name: list(column) for spec, column in zip(specs, zip(*samples, strict=True), strict=True)}
    for spec in specs:
        if spec.encoded_image:
            # One grey level changes every byte after it.
            found[spec.name] = list(map(images.decode, found[spec.name]))
        elif spec.rows_counted_by in found:
            found[spec.name] = list(map(_counted_rows, found[spec.name], found[spec.rows_counted_by]))
    return found


def _counted_rows(rows: Array, count: Array) -> Array:
    if rows.ndim < 2 or count.size != 1:
        return rows
    kept = np.array(rows)
    kept[:, ~(np.arange(rows.shape[1]) < count.item())] = 0
    return kept


def compare(outputs: Columns, references: Columns, precision: str, limits: Mapping[str, Limit]) -> Accuracy:
    accuracy = Accuracy(samples=len(next(iter(references.values()))))
    for name, wanted in references.items():
        agreement, warning = rules.judge(name, outputs[name], wanted, precision, limit_for(name, limits))
        accuracy.outputs.append(agreement)
        accuracy.warnings += filter(None, [warning])
    accuracy.max_abs = max((each.max_abs for each in accuracy.outputs if each.max_abs is not None), default=None)
    accuracy.verdict = "pass" if all(each.verdict == "pass" for each in accuracy.outputs) else "fail"
    return accuracy
