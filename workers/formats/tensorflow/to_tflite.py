"""A sandboxed program that converts a Keras model or a SavedModel to TFLite."""

import re
import tempfile
from pathlib import Path

import tensorflow as tf

from edgeweb.common.findings import problem
from workers.exchange.messages import EXPORTED, Converted, ConvertRequest, Ports
from workers.formats.tensorflow import loading

_MAIN = "model.tflite"
_UNSUPPORTED = re.compile(r"(?:TF Select|Custom) ops: (.+)")


def convert(request: ConvertRequest) -> Converted:
    loaded = loading.load(request.model)
    function = loaded.method(request.model.method).traced(request.signature)[0].get_concrete_function()
    holder = tf.Module()
    holder.held = list(function.variables)
    # Straight from the function, the converter leaves Keras 3's weights as variables that nothing fills.
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(holder, folder, signatures=function)
        try:
            content = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
        except Exception as error:
            if not (missing := _UNSUPPORTED.findall(str(error))):
                raise
            cause = f"The model cannot be converted to TFLite, which has no counterpart for: {', '.join(missing)}."
            raise problem("conversion-unsupported", "model", cause, "Use onnxruntime-cpu instead.") from error
    Path(EXPORTED).mkdir()
    Path(EXPORTED, _MAIN).write_bytes(content)
    return Converted(main=_MAIN, ports=Ports.numbered(request.signature), versions={"tensorflow": tf.__version__})
