"""A sandboxed program that converts a Keras model or a SavedModel to ONNX, keeping its layout."""

import tf2onnx

from workers.formats.tensorflow import loading
from workers.frameworks.messages import Converted, ConvertOrder, Ports
from workers.frameworks.tensorflow import onnx_export


def convert(order: ConvertOrder) -> Converted:
    loaded = loading.load(order.model)
    function, specs = loaded.method(order.model.method).traced(order.signature)
    with onnx_export.destination() as path:
        tf2onnx.convert.from_function(function, specs, opset=onnx_export.OPSET, output_path=path)
    return onnx_export.converted(Ports.numbered(order.signature))
