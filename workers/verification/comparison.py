"""Compares all of a run's outputs with another run's."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgeweb.modelfiles.signatures import TensorSpec
from edgeweb.protocol.results import Accuracy, OutputAgreement
from edgeweb.protocol.tolerances import Limit, limit_for
from workers.exchange.tensors import Array, Sample
from workers.samples import images
from workers.verification import rules
from workers.verification.rule_results import worst_verdict
from workers.verification.rules import Arithmetic, OutputComparison, Rule

Columns = dict[str, Sample]  # For each output, its array in every sample.

_CONSTANT = (
    "It is the same for every sample, so any model that ignores its inputs would agree; supply inputs that change it."
)
_BLANK = "All its values are the same, in the reference too; supply inputs for which the model has an answer."


@dataclass(frozen=True)
class Criteria:
    """The rules and limits by which two runs of one model are compared."""

    specs: Sequence[TensorSpec]
    arithmetic: Arithmetic
    limits: Mapping[str, Limit] = field(default_factory=dict)
    least_db: Mapping[str, float] = field(default_factory=dict)
    added_steps: int = 0  # The last so many samples are consecutive steps, which are judged apart.
    unmoved: Sequence[str] = ()  # Outputs that are known not to change with the inputs.

    def rule_for(self, name: str) -> Rule:
        scaling = next((spec.quantization for spec in self.specs if spec.name == name), None)
        return Rule(self.arithmetic, limit_for(name, self.limits), self.least_db.get(name), scaling)


def columns(specs: Sequence[TensorSpec], samples: Sequence[Sample]) -> Columns:
    """Groups the samples' arrays by output, with encoded images decoded and a detector's unused rows set to zero."""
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


def compare(outputs: Columns, references: Columns, criteria: Criteria) -> Accuracy:
    count = len(next(iter(references.values()))) - criteria.added_steps
    judged = [_judge(name, outputs[name], wanted, count, criteria) for name, wanted in references.items()]
    accuracy = Accuracy(samples=count, outputs=[each.agreement for each in judged])
    nothing_varies = all(each.is_constant for each in judged)
    for each in judged:
        if each.agreement.verdict != "pass" or not each.is_constant:
            continue
        # One constant output among others is common, such as a detector's anchors. A blank one may be its empty mask.
        if nothing_varies or (each.is_blank and criteria.arithmetic == "lossy" and np.prod(each.agreement.shape) > 1):
            each.agreement.verdict, each.agreement.detail = "unverified", _BLANK if each.is_blank else _CONSTANT
        else:
            accuracy.warnings.append(f"The output {each.agreement.name} never changes, so its agreement proves little.")
    return summed_up(accuracy)


def summed_up(accuracy: Accuracy) -> Accuracy:
    accuracy.max_abs = max((each.max_abs for each in accuracy.outputs if each.max_abs is not None), default=None)
    accuracy.verdict = worst_verdict(each.verdict for each in (*accuracy.outputs, *accuracy.expected))
    return accuracy


def _judge(
    name: str, outputs: Sequence[Array], references: Sequence[Array], count: int, criteria: Criteria
) -> OutputComparison:
    rule = criteria.rule_for(name)
    comparison = rules.judge(name, outputs[:count], references[:count], rule)
    if count == 1 and name in criteria.unmoved:
        comparison = dataclasses.replace(comparison, is_constant=True)
    if not criteria.added_steps or comparison.agreement.verdict == "fail":
        return comparison
    steps = rules.judge(name, outputs[count:], references[count:], rule)
    if steps.agreement.verdict == "fail":
        return OutputComparison(_over_steps(steps.agreement, criteria.added_steps))
    # A model with state may answer nothing until it has seen a few steps.
    return steps if comparison.is_constant and not steps.is_constant else comparison


def _over_steps(agreement: OutputAgreement, steps: int) -> OutputAgreement:
    reason = agreement.detail[0].lower() + agreement.detail[1:]
    return agreement.model_copy(update={"detail": f"Over {steps} consecutive steps, with its state kept, {reason}"})
