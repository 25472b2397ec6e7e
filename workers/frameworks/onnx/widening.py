"""Turns an ONNX model that has fp16 in it into an fp32 one, which is all that the quantizers take."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from workers.frameworks.onnx import editing, graphs, sessions

_HALF, _SINGLE = TensorProto.FLOAT16, TensorProto.FLOAT
_TYPE_ATTRIBUTES = ("to", "dtype")


def widen(path: Path) -> None:
    """Converts the file's fp16 tensors to fp32 in place. Its inputs and outputs keep their types."""
    if not _has_halves(graphs.read(path)):
        return
    model = onnx.load(path)
    edges = [*model.graph.input, *model.graph.output]
    half_edges = [value for value in edges if value.type.tensor_type.elem_type == _HALF]
    for graph in graphs.graphs_in(model.graph):
        for value in (*graph.input, *graph.output, *graph.value_info):
            _widen_type(value.type)
        for tensor in (*graph.initializer, *(each.values for each in graph.sparse_initializer)):
            _widen_tensor(tensor)
    for attribute in (attribute for node in graphs.nodes(model) for attribute in node.attribute):
        if attribute.name in _TYPE_ATTRIBUTES and attribute.i == _HALF:
            attribute.i = _SINGLE
        elif attribute.HasField("t"):
            _widen_tensor(attribute.t)
    for value in half_edges:
        value.type.tensor_type.elem_type = _HALF
    _cast_edges(model, {value.name for value in half_edges})
    _fold(model, path)


def _has_halves(model: onnx.ModelProto) -> bool:
    types = {tensor.data_type for tensor in graphs.constants(model).values()}
    return _HALF in types | {value.type.tensor_type.elem_type for value in (*model.graph.input, *model.graph.output)}


def _widen_type(kind: onnx.TypeProto) -> None:
    if kind.HasField("sequence_type"):
        _widen_type(kind.sequence_type.elem_type)
    elif kind.tensor_type.elem_type == _HALF:
        kind.tensor_type.elem_type = _SINGLE


def _widen_tensor(tensor: TensorProto) -> None:
    if tensor.data_type == _HALF:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))


def _cast_edges(model: onnx.ModelProto, names: set[str]) -> None:
    graph, inner = model.graph, {name: f"{name}_edgeweb_fp32" for name in names}
    fed = [value.name for value in graph.input if value.name in names]
    given = [value.name for value in graph.output if value.name in names and value.name not in fed]
    nodes = [helper.make_node("Cast", [name], [inner[name]], to=_SINGLE) for name in fed]
    nodes += [editing.rewired(node, inner, inner) for node in graph.node]
    nodes += [helper.make_node("Cast", [inner[name]], [name], to=_HALF) for name in given]
    for named in (*graph.initializer, *graph.value_info):
        named.name = inner.get(named.name, named.name)
    graph.ClearField("node")
    graph.node.extend(nodes)


def _fold(model: onnx.ModelProto, path: Path) -> None:
    """Saves the model with its constants folded, so that no leftover cast hides weights from the quantizer."""
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(model, wide := Path(scratch, "wide.onnx"), save_as_external_data=True, location="wide.data")
        path.with_name(f"{path.name}.data").unlink(missing_ok=True)
        is_large = sessions.is_large(wide.parent)
        sessions.save_folded(graphs.read(wide) if is_large else onnx.load(wide), wide.parent, path)
