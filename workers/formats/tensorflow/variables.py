"""Finds the variables that a TensorFlow function assigns, and makes a function that takes and returns them."""

import graphlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import convert_to_constants

from workers.exchange import carried_state
from workers.exchange.messages import Ports

_WRITERS = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "ResourceApply", "ResourceSparseApply")
# For each operation on a variable, the one that computes the same from the variable's value.
_ON_VALUES = {
    "ReadVariableOp": "Identity",
    "AssignVariableOp": "Identity",
    "AssignAddVariableOp": "AddV2",
    "AssignSubVariableOp": "Sub",
    "ResourceScatterNdUpdate": "TensorScatterUpdate",
}
_FIX = f"Use litert-cpu, which keeps variables that are read and assigned whole, or {carried_state.AS_OUTPUTS}."


def assigned(function: Any) -> dict[str, Any]:
    """Returns the variables that a concrete function assigns, each under a unique name."""
    graph = function.graph.as_graph_def()
    written = set(_written(graph.node, {body.signature.name: body for body in graph.library.function}))
    found: dict[str, Any] = {}
    for placeholder, variable in _captured(function).items():
        if placeholder in written:
            name = variable.name.partition(":")[0]
            found[f"{name}_{len(found)}" if name in found else name] = variable
    return found


def as_ports(function: Any, state: Sequence[Any], own: Ports, ports: Ports) -> tuple[Any, list[Any]]:
    """A tf.function with the variables in `state` as its last inputs and outputs, and its input signature."""
    graph = convert_to_constants._run_inline_graph_optimization(function, False, aggressive_inlining=True)
    captured = _captured(function)
    handles = [next(name for name, each in captured.items() if each is variable) for variable in state]
    latest = _compute_on_values(graph, dict(zip(handles, state, strict=True)))
    placeholders = [tensor.name for tensor in function.inputs[: len(own.inputs)]] + [f"{name}:0" for name in handles]
    by_port = tf.nest.pack_sequence_as(function.structured_outputs, [tensor.name for tensor in function.outputs])
    results = [by_port[port] for port in own.outputs] + [f"{latest[name]}:0" for name in handles]

    def call(*inputs: Any) -> dict[str, Any]:
        outer = tf.compat.v1.get_default_graph()
        mapped = dict(zip(placeholders, inputs, strict=True))
        for external, internal in function.graph.captures:
            if internal.name not in mapped:
                mapped[internal.name] = outer.capture(external)
        # Freezing looks for the weights among the variables that the graph has watched.
        for name, variable in captured.items():
            if name not in handles:
                outer.watch_variable(variable)
        return dict(zip(ports.outputs, tf.import_graph_def(graph, mapped, results), strict=True))

    like = [*function.inputs[: len(own.inputs)], *state]
    specs = [tf.TensorSpec(each.shape, each.dtype, port) for each, port in zip(like, ports.inputs, strict=True)]
    return tf.function(call, input_signature=specs, autograph=False), specs


def _captured(function: Any) -> dict[str, Any]:
    """The function's variables, by the placeholders of their handles."""
    variables = {id(variable.handle): variable for variable in function.variables}
    pairs = function.graph.captures
    return {internal.op.name: variables[id(external)] for external, internal in pairs if id(external) in variables}


def _written(nodes: Sequence[Any], library: Mapping[str, Any]) -> Iterator[str]:
    """The handles that these nodes write to, or pass to a function that does."""
    copies = {node.name: _source(node.input[0]) for node in nodes if node.op == "Identity"}

    def origin(name: str) -> str:
        return origin(copies[name]) if name in copies else name

    for node in nodes:
        inputs = [_source(name) for name in node.input if not name.startswith("^")]
        if node.op.startswith(_WRITERS):
            yield origin(inputs[0])
        called = [node.op, *(each.name for value in node.attr.values() for each in (value.func, *value.list.func))]
        for body in (library[name] for name in called if name in library):
            inner = set(_written(body.node_def, library))
            # A branch's condition comes before the arguments.
            pairs = zip(reversed(inputs), reversed(body.signature.input_arg), strict=False)
            yield from (origin(name) for name, argument in pairs if argument.name in inner)


def _compute_on_values(graph: Any, state: Mapping[str, Any]) -> dict[str, str]:
    """Edits the graph, and returns for each handle the node that has the variable's last value.

    TensorFlow orders a variable's reads and writes by control edges, so any order of the graph is the program's.
    """
    nodes = {node.name: node for node in graph.node}
    handle_of, latest = {name: name for name in state}, {name: name for name in state}
    sorter = graphlib.TopologicalSorter({name: list(map(_source, node.input)) for name, node in nodes.items()})
    for node in map(nodes.__getitem__, sorter.static_order()):
        handles = [handle_of[name] for name in node.input if name in handle_of]
        if not (handles or node.name in state):
            continue
        handle = handles[0] if handles else node.name
        kept = {name: node.attr[name].type for name in ("Tindices",) if name in node.attr}
        kept["T" if handles else "dtype"] = state[handle].dtype.as_datatype_enum
        if node.op == "Identity":
            handle_of[node.name] = handle
        elif node.op in _ON_VALUES:
            node.input[:1] = [] if node.op == "AssignVariableOp" else [latest[handle]]
            latest[handle] = latest[handle] if node.op == "ReadVariableOp" else node.name
            node.op = _ON_VALUES[node.op]
        elif handles:
            reason = f"the variable {state[handle].name.partition(':')[0]} is used by {node.op}"
            raise carried_state.refusal("onnx", reason, _FIX)
        node.attr.clear()
        for name, kind in kept.items():
            node.attr[name].type = kind
    for node in graph.node:
        node.input[:] = [name for name in node.input if not name.startswith("^")]
        if "_class" in node.attr:
            del node.attr["_class"]
    return latest


def _source(edge: str) -> str:
    return edge.lstrip("^").partition(":")[0]
