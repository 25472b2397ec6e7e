"""A TFLite model's fp16 weights. Each is a constant that a DEQUANTIZE step widens for the layers that use it."""

import copy
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

from workers.exchange.tensors import Array
from workers.frameworks.litert import flatbuffer

_HALF, _SINGLE = schema.TensorType.FLOAT16, schema.TensorType.FLOAT32


def widen(model: flatbuffer.Flatbuffer) -> None:
    """Turns the fp16 weights into plain float32 constants, since the quantizer accepts nothing else."""
    names = [name for name, _ in flatbuffer.operator_names(model)]
    for graph in model.subgraphs:
        tensors, operators = graph.tensors, graph.operators or []
        # A pruned model's weights are stored sparse, and pass through this step first.
        sparse = [step for step in operators if names[step.opcodeIndex] == "DENSIFY"]
        dense = _densified(model, graph, sparse) if sparse else {}
        kept = []
        for step in operators:
            if names[step.opcodeIndex] == "DEQUANTIZE" and tensors[source := step.inputs[0]].type == _HALF:
                stored = model.buffers[tensors[source].buffer].data
                if source in dense or stored is not None:
                    values = dense[source] if source in dense else np.frombuffer(stored, np.float16)
                    _store(model, tensors[step.outputs[0]], values.astype(np.float32))
                    continue
            kept.append(step)
        if len(kept) < len(operators):
            read = {index for step in kept for index in step.inputs} | set(graph.outputs)
            graph.operators = [step for step in kept if step not in sparse or step.outputs[0] in read]
            _drop_unused_halves(model, graph)
    _empty_unused_buffers(model)


def narrow(model: flatbuffer.Flatbuffer, layers: Collection[str]) -> bool:
    """Stores as fp16 the float32 weight matrices of those types of layer. Returns whether there were any."""
    names, changed = [name for name, _ in flatbuffer.operator_names(model)], False
    for graph in model.subgraphs:
        read = {index for step in graph.operators or () if names[step.opcodeIndex] in layers for index in step.inputs}
        for index in sorted(read - {-1}):
            tensor = graph.tensors[index]
            stored = model.buffers[tensor.buffer].data
            if stored is None or tensor.type != _SINGLE or tensor.isVariable or tensor.sparsity:
                continue
            values = np.frombuffer(stored, np.float32)
            if len(tensor.shape) > 1 and np.abs(values).max(initial=0) <= np.finfo(np.float16).max:
                half = schema.TensorT(shape=tensor.shape, type=_HALF, name=f"{flatbuffer.text(tensor.name)}_fp16")
                _store(model, half, values.astype(np.float16))
                tensor.buffer = 0
                graph.tensors.append(half)
                step = schema.OperatorT(_dequantize_code(model), inputs=[len(graph.tensors) - 1], outputs=[index])
                graph.operators.insert(0, step)
                changed = True
        names = [name for name, _ in flatbuffer.operator_names(model)]
    _empty_unused_buffers(model)
    return changed


def _empty_unused_buffers(model: flatbuffer.Flatbuffer) -> None:
    used = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors or ()}
    used |= {entry.buffer for entry in model.metadata or ()}
    model.buffers = [buffer if index in used else schema.BufferT() for index, buffer in enumerate(model.buffers)]


def _store(model: flatbuffer.Flatbuffer, tensor: Any, values: Array) -> None:
    tensor.buffer = len(model.buffers)
    model.buffers.append(schema.BufferT(data=values.ravel().view(np.uint8)))


def _dequantize_code(model: flatbuffer.Flatbuffer) -> int:
    if ("DEQUANTIZE", False) not in flatbuffer.operator_names(model):
        code = schema.BuiltinOperator.DEQUANTIZE
        model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code, version=3))
    return flatbuffer.operator_names(model).index(("DEQUANTIZE", False))


def _densified(model: flatbuffer.Flatbuffer, graph: Any, steps: list[Any]) -> dict[int, Array]:
    """Returns the dense form of sparse weights, by tensor index, by running only their DENSIFY operators in LiteRT."""
    alone, outputs = copy.copy(model), [int(step.outputs[0]) for step in steps]
    alone.subgraphs = [schema.SubGraphT(tensors=graph.tensors, inputs=[], outputs=outputs, operators=steps)]
    alone.signatureDefs = None
    with tempfile.TemporaryDirectory() as scratch:
        flatbuffer.write(alone, path := Path(scratch, "weights.tflite"))
        plain = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        runner = interpreter.Interpreter(str(path), experimental_op_resolver_type=plain)
        runner.allocate_tensors()
        runner.invoke()
        return {index: runner.get_tensor(index) for index in outputs}


def _drop_unused_halves(model: flatbuffer.Flatbuffer, graph: Any) -> None:
    """Removes the fp16 tensors that nothing uses, and renumbers the others."""
    used = {index for step in graph.operators for index in (*step.inputs, *step.outputs)}
    used |= {*graph.inputs, *graph.outputs}
    kept = [index for index, tensor in enumerate(graph.tensors) if index in used or tensor.type != _HALF]
    new = {old: index for index, old in enumerate(kept)} | {-1: -1}
    graph.tensors = [graph.tensors[index] for index in kept]
    for holder in (graph, *graph.operators):
        for field in ("inputs", "outputs", "intermediates"):
            if (indexes := getattr(holder, field, None)) is not None:
                setattr(holder, field, [new[index] for index in indexes])
    for signature in model.signatureDefs or ():
        if model.subgraphs[signature.subgraphIndex] is graph:
            for entry in (*(signature.inputs or ()), *(signature.outputs or ())):
                entry.tensorIndex = new[entry.tensorIndex]
