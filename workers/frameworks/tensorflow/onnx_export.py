"""What every conversion by tf2onnx has in common."""

import contextlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tf2onnx
from tf2onnx.handler import tf_op

from edgeweb.common.findings import problem
from workers.exchange.messages import EXPORTED, Converted, Ports

OPSET = 17
_MAIN = "model.onnx"
_UNSUPPORTED = re.compile(r"op \[.*: (\S+)\] is not supported")


@tf_op("Erfc")
class _Erfc:
    """Keras 3 writes its exact GELU with this, and tf2onnx has no handler for it."""

    @classmethod
    def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
        dtype = tf2onnx.utils.map_onnx_to_numpy_type(graph.get_dtype(node.input[0]))
        one = graph.make_const(tf2onnx.utils.make_name("one"), np.ones((), dtype))
        erf = graph.make_node("Erf", [node.input[0]])
        node.type = "Sub"
        graph.replace_inputs(node, [one.output[0], erf.output[0]])


class _UnsupportedOperators(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.operators: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.operators.update(_UNSUPPORTED.findall(record.getMessage()))


@contextlib.contextmanager
def destination() -> Iterator[str]:
    """Yields the path for tf2onnx to write to, and raises afterwards if it logged unsupported operators.

    tf2onnx only logs those, and then fails on something else or writes a useless graph.
    """
    Path(EXPORTED).mkdir()
    complaints = _UnsupportedOperators()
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
