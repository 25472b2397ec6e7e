"""The verify stage: a job succeeds only if the outputs of this very run agree with the reference."""

import tempfile
from pathlib import Path

from edgeweb.core.findings import Problem, problem
from edgeweb.core.results import Accuracy, OutputAgreement, Result
from workers.host.context import Context
from workers.host.programs import Program
from workers.pipeline import precision, trace_advice
from workers.pipeline.attempt import Attempt
from workers.pipeline.plan import Plan
from workers.verification import verify as verification
from workers.verification.verify import ARCHIVES, EXPECTED, Expected, VerifyOrder

# Comparing runs no framework, and needs the sandbox only to bound its memory and time. Starting one takes longer than
# comparing this much.
_MOST_BYTES_IN_PROCESS = 4_000_000
_VERIFIER = Program(
    "workers.verification.verify:verify",
    Accuracy,
    None,
    "verify-failed",
    "The worker could not compare the device's outputs with the reference.",
    "Run the job again. If this repeats, please report it with the log.",
)


def compare(attempt: Attempt, plan: Plan, outputs: Path, context: Context) -> tuple[Accuracy, Path]:
    """Also returns the folder of the archives."""
    request, fetch = attempt.assignment.request, attempt.files.fetch
    assert request
    order = VerifyOrder(
        reference=plan.reference,
        precision=plan.result.precision,
        limits=request.limits,
        state=request.state,
        inputs=fetch(plan.inputs),
        reference_outputs=fetch(plan.reference_outputs),
        expected=Expected(names=plan.expected_names, tensors=fetch(plan.expected)) if plan.expected else None,
        outputs=outputs,
    )
    folder = Path(tempfile.mkdtemp(prefix="verification-", dir=attempt.scratch))
    paths = [order.inputs, order.reference_outputs, outputs, *([order.expected.tensors] if order.expected else [])]
    if sum(path.stat().st_size for path in paths) <= _MOST_BYTES_IN_PROCESS:
        return verification.verify(order.model_copy(update={"folder": folder})), folder
    _VERIFIER.run(order, folder, context)
    return _VERIFIER.reply_in(folder), folder


def verify(attempt: Attempt, plan: Plan, outputs: Path, result: Result, context: Context) -> None:
    accuracy, folder = compare(attempt, plan, outputs, context)
    result.accuracy = accuracy
    verdicts = {accuracy.verdict, result.quantization.verdict if result.quantization else "pass"}
    result.verdict = "fail" if "fail" in verdicts else "unverified" if "unverified" in verdicts else "pass"
    result.why = " ".join(accuracy.warnings[:1]) if result.verdict != "pass" else "Every output agrees."
    attempt.publish(*(folder / name for name in ARCHIVES if (folder / name).exists()))
    for output in accuracy.outputs:
        if output.verdict == "pass":
            context.log(f"{output.name} agrees: off by up to {output.max_abs:.3g}; the rule is {output.rule}")
    for warning in accuracy.warnings:
        context.log(f"Warning: {warning}")
    disagreement = _disagreement(accuracy, trace_advice.on_disagreement(attempt))
    excess = precision.excess(result.quantization, trace_advice.on_loss(attempt))
    failures = filter(None, [disagreement, _unexpected(accuracy), excess])
    if findings := [finding for failure in failures for finding in failure.findings]:
        raise Problem(*findings)


def _disagreement(accuracy: Accuracy, about_layers: str) -> Problem | None:
    if accuracy.reference == EXPECTED or not (failed := _failed(accuracy.outputs)):
        return None
    return problem(
        "outputs-differ",
        "device",
        f"The device's {', '.join(failed)} did not agree with {accuracy.reference}.",
        f"Do not ship this build. {about_layers}Compare outputs.npz with reference.npz, and run on host to see "
        "whether the device or the export is at fault. A model that draws random numbers cannot be verified.",
        failed.values(),
    )


def _unexpected(accuracy: Accuracy) -> Problem | None:
    if not (failed := _failed(accuracy.outputs if accuracy.reference == EXPECTED else accuracy.expected)):
        return None
    return problem(
        "outputs-unexpected",
        "request",
        f"The device's {', '.join(failed)} did not agree with {EXPECTED}.",
        "Check that they come from this model and these inputs, in the same order, or set a wider --limit.",
        failed.values(),
    )


def _failed(outputs: list[OutputAgreement]) -> dict[str, str]:
    return {output.name: f"{output.name}: {output.detail}" for output in outputs if output.verdict == "fail"}
