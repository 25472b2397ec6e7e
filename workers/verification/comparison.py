"""Holds all of a run's outputs against another run's."""

from collections.abc import Mapping, Sequence

from edgeweb.core.results import Accuracy
from edgeweb.core.signatures import TensorSpec
from edgeweb.core.tolerances import Limit, limit_for
from workers.frameworks.tensors import Sample
from workers.samples import images
from workers.verification import rules

Columns = dict[str, Sample]  # For each output, its array in every sample.


def columns(specs: Sequence[TensorSpec], samples: Sequence[Sample]) -> Columns:
    """An image file counts by its pixels: one grey level changes every byte after it."""
    return {
        spec.name: list(map(images.decode, column) if spec.encoded_image else column)
        for spec, column in zip(specs, zip(*samples, strict=True), strict=True)
    }


def compare(outputs: Columns, references: Columns, precision: str, limits: Mapping[str, Limit]) -> Accuracy:
    accuracy = Accuracy(samples=len(next(iter(references.values()))))
    for name, wanted in references.items():
        agreement, warning = rules.judge(name, outputs[name], wanted, precision, limit_for(name, limits))
        accuracy.outputs.append(agreement)
        accuracy.warnings += filter(None, [warning])
    accuracy.max_abs = max((each.max_abs for each in accuracy.outputs if each.max_abs is not None), default=None)
    accuracy.verdict = "pass" if all(each.verdict == "pass" for each in accuracy.outputs) else "fail"
    return accuracy
