"""A sandboxed program that converts a TFLite model to ONNX. It keeps the layout, and int8 becomes QDQ."""

import tempfile
from typing import Any

import tf2onnx
from tensorflow.lite.tools import flatbuffer_utils

from edgeweb.modelfiles.signatures import TensorSpec
from workers.exchange import carried_state
from workers.exchange.messages import Converted, ConvertRequest, Ports
from workers.frameworks.tensorflow import onnx_export


def convert(request: ConvertRequest) -> Converted:
    model = flatbuffer_utils.read_model(str(request.model.path))
    _refuse_hidden_state(model)
    definitions = [each for each in model.signatureDefs or () if each.signatureKey.decode() == request.signature.method]
    _make_main(model, definitions[0].subgraphIndex if definitions else 0)
    model.signatureDefs = None
    graph = model.subgraphs[0]

    # tf2onnx tells tensors apart by name, and a model may repeat or lack them.
    for index, tensor in enumerate(graph.tensors):
        tensor.name = (tensor.name or b"tensor")[:60] + b"_%d" % index

    def names(specs: list[TensorSpec], indexes: list[int], entries: list[Any] | None) -> list[str]:
        by_name = {entry.name.decode(): entry.tensorIndex for entry in entries or ()}
        chosen = [by_name[spec.name] for spec in specs] if entries else dict.fromkeys(indexes)
        return [graph.tensors[index].name.decode(errors="replace") for index in chosen]

    ports = Ports(
        inputs=names(request.signature.inputs, graph.inputs, definitions[0].inputs if definitions else None),
        outputs=names(request.signature.outputs, graph.outputs, definitions[0].outputs if definitions else None),
    )
    with tempfile.NamedTemporaryFile(suffix=".tflite") as edited, onnx_export.destination() as path:
        flatbuffer_utils.write_model(model, edited.name)
        tf2onnx.convert.from_tflite(edited.name, opset=onnx_export.OPSET, output_path=path)
    return onnx_export.converted(ports)


def _refuse_hidden_state(model: Any) -> None:
    """Refuses a model with variables, which tf2onnx either cannot convert or takes for constants."""
    holders = set()
    for graph in model.subgraphs:
        for operator in graph.operators or ():
            name = flatbuffer_utils.opcode_to_name(model, operator.opcodeIndex)
            if name == "VAR_HANDLE" or any(graph.tensors[index].isVariable for index in operator.inputs if index >= 0):
                holders.add(name)
    if holders:
        reason = f"tf2onnx has no counterpart for the variables of {', '.join(sorted(holders))}"
        raise carried_state.refusal("onnx", reason, "Use litert-cpu, which keeps them.")


def _make_main(model: Any, index: int) -> None:
    """Moves a subgraph to the first place, since tf2onnx converts only that one."""
    model.subgraphs[0], model.subgraphs[index] = model.subgraphs[index], model.subgraphs[0]
    for graph in model.subgraphs:
        for options in filter(None, (operator.builtinOptions for operator in graph.operators or ())):
            for field, value in vars(options).items():
                if field.endswith("SubgraphIndex") and value in (0, index):
                    setattr(options, field, index - value)
