"""A small convolutional network with seeded weights, for people who have no model at hand.

The server has no model framework, so this writes ONNX's protobuf directly. The numbers are the fields of onnx.proto.
"""

import math
import random
import struct

_IR_VERSION, _OPSET = 8, 17
_FLOAT, _INTS = 1, 7


def onnx_bytes() -> bytes:
    """Builds the model, which maps a 32 by 32 colour image to ten scores. Its bytes are always the same."""
    generator = random.Random(0)
    nodes, weights = [], []
    for layer, shape in {"conv1": [16, 3, 3, 3], "conv2": [32, 16, 3, 3], "head": [10, 32, 8, 8]}.items():
        # He's scale keeps activations near 1, so that the scores follow the input.
        limit = math.sqrt(6 / math.prod(shape[1:]))
        weights.append(_weights(f"{layer}.weight", shape, limit, generator))
        weights.append(_weights(f"{layer}.bias", shape[:1], 0.1, generator))
    for source, block in (("image", 1), ("pool1", 2)):
        conv = f"conv{block}"
        nodes += [
            _node("Conv", conv, [source, f"{conv}.weight", f"{conv}.bias"], pads=[1, 1, 1, 1]),
            _node("Relu", f"relu{block}", [conv]),
            _node("MaxPool", f"pool{block}", [f"relu{block}"], kernel_shape=[2, 2], strides=[2, 2]),
        ]
    nodes += [
        _node("Conv", "head", ["pool2", "head.weight", "head.bias"]),
        _node("Flatten", "scores", ["head"]),
    ]
    graph = (
        _field(1, *nodes)
        + _field(2, "sample-cnn")
        + _field(5, *weights)
        + _field(11, _value("image", [1, 3, 32, 32]))
        + _field(12, _value("scores", [1, 10]))
    )
    return _field(1, _IR_VERSION) + _field(2, "edgeweb") + _field(7, graph) + _field(8, _field(2, _OPSET))


def _node(operator: str, output: str, inputs: list[str], **attributes: list[int]) -> bytes:
    encoded = [_field(1, name) + _field(8, *values) + _field(20, _INTS) for name, values in attributes.items()]
    return _field(1, *inputs) + _field(2, output) + _field(3, output) + _field(4, operator) + _field(5, *encoded)


def _weights(name: str, shape: list[int], limit: float, generator: random.Random) -> bytes:
    values = [generator.uniform(-limit, limit) for _ in range(math.prod(shape))]
    return _field(1, *shape) + _field(2, _FLOAT) + _field(8, name) + _field(9, struct.pack(f"<{len(values)}f", *values))


def _value(name: str, shape: list[int]) -> bytes:
    axes = _field(1, *(_field(1, size) for size in shape))
    return _field(1, name) + _field(2, _field(1, _field(1, _FLOAT) + _field(2, axes)))


def _field(number: int, *values: int | str | bytes) -> bytes:
    encoded = b""
    for value in values:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(content)) + content
    return encoded


def _varint(value: int) -> bytes:
    rest, low = divmod(value, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])
