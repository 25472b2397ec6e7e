"""The inspect task: reads an upload's inputs, outputs and operators."""

from edgeweb.common.findings import Problem
from edgeweb.protocol.tasks import InspectAssignment
from workers.attempts.attempt import Attempt
from workers.formats.registry import FORMATS
from workers.workloads import upload


def inspect(attempt: Attempt[InspectAssignment]) -> None:
    context = attempt.context("inspect")
    context.log("Reading the model")
    model = upload.fetch(attempt, context).main
    inspector = FORMATS[model.format].inspector
    try:
        inspector.run(model, attempt.scratch, context)
    except Problem as failure:
        failure.findings = attempt.diagnosis.of("inspect", failure.findings)
        raise
    # Later jobs choose their tools by the format, so the model itself gets no say in it.
    attempt.outcome.inspection = inspector.reply_in(attempt.scratch).model_copy(update={"format": model.format})
