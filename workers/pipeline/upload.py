"""The uploaded model: fetching and unpacking it, and the inspect task."""

import os
from pathlib import Path

from edgeweb.common.config import WORKER
from edgeweb.common.findings import Problem, problem
from edgeweb.modelfiles import formats
from workers.attempts.attempt import Attempt
from workers.cache.entries import remove_tree
from workers.exchange.messages import EXPORTED, Model
from workers.formats.registry import FORMATS
from workers.formats.unpacking import UNPACKED, Unpacked, UnpackRequest
from workers.host.context import Context
from workers.sandbox import isolation, limits
from workers.sandbox.programs import Program

_UNPACKER = Program(
    "workers.formats.unpacking:unpack",
    Unpacked,
    None,
    "model-unreadable",
    "The worker could not unpack the upload.",
    "Unpack it yourself, and upload the model with only its own weight files.",
)


def fetch(attempt: Attempt, context: Context) -> Model:
    files = [(file.name, attempt.files.fetch(file)) for file in attempt.assignment.model]
    order = UnpackRequest(files=files, bounds=limits.archive_bounds())

    def lay_out(folder: Path) -> None:
        _UNPACKER.run(order, folder, context)
        # Links are made out here: inside, the uploaded files are on another mount and would have to be copied.
        for name, source in _UNPACKER.reply_in(folder).files.items():
            path = folder / EXPORTED / name
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(files[source][1] if isinstance(source, int) else folder / UNPACKED / source, path)
        remove_tree(folder / UNPACKED)

    folder = attempt.cache.get("upload", order, lay_out, context).folder
    unpacked = _UNPACKER.reply_in(folder)
    _require_confinement(unpacked.format, context)
    return Model(format=unpacked.format, folder=folder / EXPORTED, main=unpacked.main)


def inspect(attempt: Attempt) -> None:
    context = attempt.context("inspect")
    context.log("Reading the model")
    model = fetch(attempt, context)
    inspector = FORMATS[model.format].inspector
    try:
        inspector.run(model, attempt.scratch, context)
    except Problem as failure:
        failure.findings = attempt.diagnosis.of("inspect", failure.findings)
        raise
    # Later jobs choose their tools by the format, so the model itself gets no say in it.
    attempt.outcome.inspection = inspector.reply_in(attempt.scratch).model_copy(update={"format": model.format})


def _require_confinement(format: str, context: Context) -> None:
    if not FORMATS[format].carries_code or WORKER.allow_unsandboxed:
        return
    if obstacle := isolation.obstacle(context):
        raise problem(
            "no-sandbox",
            "setup",
            f"{formats.name_of(format)} files can run their author's code, and the worker cannot start a sandbox.",
            f"{isolation.FIX} If you trust everyone who uploads, set {isolation.OPT_IN}=1 on the worker. "
            "ONNX and TFLite files need neither.",
            [obstacle],
        )
