"""What every conversion by tf2onnx has in common."""

import contextlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import tf2onnx

from edgeweb.core.findings import problem
from workers.frameworks.messages import EXPORTED, Converted, Ports

OPSET = 17
_MAIN = "model.onnx"
_UNSUPPORTED = re.compile(r"op \[.*: (\S+)\] is not supported")


class _Complaints(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.operators: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.operators.update(_UNSUPPORTED.findall(record.getMessage()))


@contextlib.contextmanager
def destination() -> Iterator[str]:
    """tf2onnx only logs the operators that it lacks, and then fails on something else, or writes a useless graph."""
    Path(EXPORTED).mkdir()
    complaints = _Complaints()
    logging.getLogger("tf2onnx").addHandler(complaints)
    try:
        yield f"{EXPORTED}/{_MAIN}"
    finally:
        if complaints.operators:
            names = ", ".join(sorted(name.removeprefix("TFL_") for name in complaints.operators))
            cause = f"The model cannot be converted to ONNX, because tf2onnx has no counterpart for: {names}."
            raise problem("conversion-unsupported", "model", cause, "Use litert-cpu, which needs no ONNX.")


def converted(ports: Ports) -> Converted:
    return Converted(main=_MAIN, ports=ports, versions={"tf2onnx": tf2onnx.__version__})
