"""A sandboxed program that converts a Keras model or a SavedModel to ONNX, keeping its layout."""

import numpy as np
import tf2onnx

from workers.exchange import carried_state
from workers.exchange.messages import Converted, ConvertRequest, Ports, with_state
from workers.formats.tensorflow import loading, variables
from workers.frameworks.tensorflow import onnx_export


def convert(request: ConvertRequest) -> Converted:
    loaded = loading.load(request.model)
    function, specs = loaded.method(request.model.method).traced(request.signature)
    ports, declared = Ports.numbered(request.signature), []
    if state := variables.assigned(concrete := function.get_concrete_function()):
        if growing := [name for name, variable in state.items() if not variable.shape.is_fully_defined()]:
            reason = f"the variable {growing[0]} has no fixed shape"
            raise carried_state.refusal("onnx", reason, f"Use litert-cpu, or {carried_state.AS_OUTPUTS}.")
        declared = carried_state.declare(
            {name: np.array(each.numpy()) for name, each in state.items()}, request.signature
        )
        own, ports = ports, Ports.numbered(with_state(request.signature, declared))
        function, specs = variables.as_ports(concrete, list(state.values()), own, ports)
    with onnx_export.destination() as path:
        tf2onnx.convert.from_function(function, specs, opset=onnx_export.OPSET, output_path=path)
    return onnx_export.converted(ports).model_copy(update={"state": declared})
