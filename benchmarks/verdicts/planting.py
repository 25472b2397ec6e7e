"""Plants a fault in an ONNX model: always on, or behind a switch that only quantization turns on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# In place of a tensor's name: what the last operator takes, such as the logits of a softmax.
LOGITS = "logits"


@dataclass(frozen=True)
class Change:
    """One ONNX operator, applied to a tensor and some constants."""

    operator: str
    constants: tuple[Any, ...]
    axis: int | None = None


def scaled(factor: float) -> Change:
    return Change("Mul", (np.float32(factor),))


def weighted(factors: Sequence[float], trailing_axes: int = 0) -> Change:
    """Each channel times its own factor."""
    return Change("Mul", (_along(factors, trailing_axes),))


def shifted(offsets: Sequence[float], trailing_axes: int = 0) -> Change:
    return Change("Add", (_along(offsets, trailing_axes),))


def reordered(order: Sequence[int], axis: int) -> Change:
    return Change("Gather", (np.array(order, np.int64),), axis)


def clipped(low: float, high: float) -> Change:
    return Change("Clip", (np.float32(low), np.float32(high)))


def plant(source: Path, destination: Path, tensor: str, change: Change, *, only_when_quantized: bool) -> Path:
    """Saves a copy of the model in which `change` is applied to `tensor`, for its consumers and as an output."""
    model = onnx.load(source)
    graph = model.graph
    nodes, tensor = list(graph.node), graph.node[-1].input[0] if tensor == LOGITS else tensor
    maker = next((index for index, node in enumerate(nodes) if tensor in node.output), -1)
    sound, result = ("sound", tensor) if maker >= 0 else (tensor, "planted")
    if maker >= 0:
        nodes[maker].output[:] = [sound if name == tensor else name for name in nodes[maker].output]
    for node in nodes if maker < 0 else ():
        node.input[:] = [result if name == tensor else name for name in node.input]

    constants = {f"fault_{index}": value for index, value in enumerate(change.constants)}
    axis = {} if change.axis is None else {"axis": change.axis}
    added = [
        helper.make_node(change.operator, [sound, *constants], ["faulty" if only_when_quantized else result], **axis)
    ]
    if only_when_quantized:
        added += [*_switch(graph.input[0].name), helper.make_node("Where", ["thrown", "faulty", sound], [result])]
        constants |= _SWITCH_CONSTANTS
    graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    graph.ClearField("node")
    graph.node.extend([*nodes[: maker + 1], *added, *nodes[maker + 1 :]])
    onnx.save(model, destination)
    return destination


_SWITCH_CONSTANTS = {
    "nothing": np.float32(0),
    "pair": np.float32([[1e4, 1]]),
    "second": np.float32([[0], [1]]),
    "half": np.float32(0.5),
}


def _switch(any_input: str) -> list[onnx.NodeProto]:
    """Reads the 1 beside a 10,000, which 8 bits round to 0. It starts from an input, so that it is not folded."""
    steps = [
        f"peak = ReduceMax <keepdims = 0> ({any_input})",
        "zero = Mul (peak, nothing)",
        "probe = Sub (pair, zero)",
        "product = MatMul (probe, second)",
        "reading = ReduceMax <keepdims = 0> (product)",
        "thrown = Less (reading, half)",
    ]
    return list(map(onnx.parser.parse_node, steps))


def _along(values: Sequence[float], trailing_axes: int) -> Any:
    return np.float32(values).reshape(-1, *[1] * trailing_axes)
