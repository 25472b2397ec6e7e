"""The uploaded model: fetching it, and the inspect task."""

import os
from pathlib import Path

from workers.formats.registry import FORMATS
from workers.frameworks.messages import Model
from workers.pipeline.attempt import Attempt, Step

_MAIN = "model.onnx"


def fetch(attempt: Attempt, step: Step) -> Model:
    (file,) = attempt.assignment.model

    def lay_out(folder: Path) -> None:
        os.link(attempt.files.fetch(file), folder / _MAIN)

    folder = attempt.cache.get("upload", file.sha256, lay_out, step.context).folder
    return Model(format="onnx", folder=folder, main=_MAIN)


def inspect(attempt: Attempt) -> None:
    context = attempt.context("inspect")
    model = fetch(attempt, Step(context))
    inspector = FORMATS[model.format].inspector
    context.log("Reading the model")
    inspector.run(model, attempt.scratch, context)
    attempt.outcome.inspection = inspector.reply_in(attempt.scratch)
