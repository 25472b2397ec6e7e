"""Lets LiteRT's C API return outputs whose shape depends on the input's values.

That API writes each output into the caller's buffer, and cannot when the last operator allocates its own. A cast to
the same type behind such an operator copies the result across.
"""

import copy

from ai_edge_litert import schema_py_generated as schema

from workers.frameworks.litert import flatbuffer
from workers.frameworks.litert.flatbuffer import Flatbuffer, Method

_SHAPED_BY_VALUES = {"WHERE", "UNIQUE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SEGMENT_SUM", "RANGE"}
_CONTROL_FLOW = {"WHILE", "IF"}


def find(model: Flatbuffer, method: Method) -> list[int]:
    """Returns the outputs whose shape may depend on the input's values.

    A free batch axis alone does not count, because resizing the input decides it.
    """
    graph, names = method.subgraph, flatbuffer.operator_names(model)
    makers = {index: names[op.opcodeIndex][0] for op in graph.operators or () for index in op.outputs}
    shapes = [tensor.shapeSignature or [] for tensor in graph.tensors]
    batch_follows_input = any(-1 in shapes[index] for index in method.inputs.values())
    batch_follows_input &= not _SHAPED_BY_VALUES & set(makers.values())
    return [
        index
        for index in dict.fromkeys(method.outputs.values())
        if -1 in shapes[index][batch_follows_input:] or makers.get(index) in _CONTROL_FLOW
    ]


def copy_out(model: Flatbuffer, method: Method, outputs: list[int]) -> None:
    """Adds a cast to the same type behind each of `outputs`, which copies it."""
    cast = schema.OperatorCodeT()
    cast.builtinCode = cast.deprecatedBuiltinCode = schema.BuiltinOperator.CAST
    model.operatorCodes.append(cast)
    graph = method.subgraph
    for output in outputs:
        inner = len(graph.tensors)
        graph.tensors.append(copy.copy(graph.tensors[output]))
        graph.tensors[inner].name = b"edgeweb_inner_%d" % inner
        for operator in graph.operators:
            operator.inputs, operator.outputs = (
                [inner if index == output else index for index in side or ()]
                for side in (operator.inputs, operator.outputs)
            )
        copier = schema.OperatorT()
        copier.opcodeIndex, copier.inputs, copier.outputs = len(model.operatorCodes) - 1, [inner], [output]
        graph.operators.append(copier)
