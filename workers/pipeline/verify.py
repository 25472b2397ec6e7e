"""The verify stage: a job succeeds only if the outputs of this very run agree with the reference."""

from pathlib import Path

from edgeweb.core.findings import problem
from edgeweb.core.results import Accuracy, Result
from workers.host.context import Context
from workers.host.programs import Program
from workers.pipeline.attempt import Attempt
from workers.pipeline.plan import Plan
from workers.verification.verify import ARCHIVES, VerifyOrder

_VERIFIER = Program(
    "workers.verification.verify:verify",
    Accuracy,
    None,
    "verify-failed",
    "The worker could not compare the device's outputs with the reference.",
    "Run the job again. If this repeats, please report it with the log.",
)


def verify(attempt: Attempt, plan: Plan, outputs: Path, result: Result, context: Context) -> None:
    assert attempt.assignment.inspection
    order = VerifyOrder(
        inspection=attempt.assignment.inspection,
        reference=plan.reference,
        inputs=attempt.files.fetch(plan.inputs),
        expected=attempt.files.fetch(plan.expected),
        outputs=outputs,
    )
    folder = attempt.scratch / "verification"
    folder.mkdir()
    _VERIFIER.run(order, folder, context)
    accuracy = result.accuracy = _VERIFIER.reply_in(folder)
    for name in ARCHIVES:
        attempt.publish(name, folder / name)
    for output in accuracy.outputs:
        if output.verdict == "pass":
            context.log(f"{output.name} agrees: off by up to {output.max_abs:.3g}; the rule is {output.rule}")
    for warning in accuracy.warnings:
        context.log(f"Warning: {warning}")
    if failed := [output for output in accuracy.outputs if output.verdict == "fail"]:
        raise problem(
            "outputs-differ",
            "device",
            f"The device's {', '.join(output.name for output in failed)} did not agree with {accuracy.reference}.",
            "Do not ship this build. Compare outputs.npz with reference.npz, and run on host to see whether the "
            "device or the export is at fault. A model that draws random numbers cannot be verified.",
            [f"{output.name}: {output.detail}" for output in failed],
        )
