"""Reading and editing ONNX graphs. Weights in external files stay there."""

from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx.version_converter

from edgeweb.core.shapes import Shapes

STANDARD_DOMAINS = ("", "ai.onnx")
_OLDEST_RUNNABLE_OPSET = 7
_UPGRADED_OPSET = 13


def read(path: Path) -> onnx.ModelProto:
    # Without a format, onnx would choose one by the file's extension.
    return onnx.load(path, format="protobuf", load_external_data=False)


def load(path: Path) -> onnx.ModelProto:
    """The model in a form that ONNX Runtime runs, with only its true inputs."""
    model = read(path)
    if 0 < opset(model) < _OLDEST_RUNNABLE_OPSET:
        print(f"Upgrading opset {opset(model)}, which ONNX Runtime no longer runs, to {_UPGRADED_OPSET}")
        model = onnx.version_converter.convert_version(model, _UPGRADED_OPSET)
    # Before IR 4 every weight is listed as an input, which keeps it from being folded.
    true_inputs = inputs(model)
    model.ir_version = max(model.ir_version, 4)
    model.graph.ClearField("input")
    model.graph.input.extend(true_inputs)
    return model


def opset(model: onnx.ModelProto) -> int:
    return max((entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS), default=0)


def inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in model.graph.initializer}
    weights |= {tensor.values.name for tensor in model.graph.sparse_initializer}
    return [value for value in model.graph.input if value.name not in weights]


def fix_inputs(model: onnx.ModelProto, shapes: Shapes) -> None:
    for value in model.graph.input:
        if value.name in shapes:
            element_type = value.type.tensor_type.elem_type
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(element_type, shapes[value.name]))


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph, and the bodies of its branches and loops."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for body in (attribute.g, *attribute.graphs) if attribute.HasField("g") else attribute.graphs:
                yield from graphs_in(body)


def nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    in_graphs = [node for graph in graphs_in(model.graph) for node in graph.node]
    return in_graphs + [node for function in model.functions for node in function.node]


def constants(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    found = {tensor.name: tensor for graph in graphs_in(model.graph) for tensor in graph.initializer}
    for node in nodes(model):
        if node.op_type == "Constant" and node.output and node.attribute and node.attribute[0].HasField("t"):
            found[node.output[0]] = node.attribute[0].t
    return found
