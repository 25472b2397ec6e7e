"""A sandboxed program that converts a .pt2 file to TFLite, keeping its layout."""

import warnings
from importlib.metadata import version
from pathlib import Path

import litert_torch

from workers.exchange.messages import EXPORTED, Converted, ConvertRequest, Ports
from workers.formats.pytorch import explicit_state
from workers.frameworks.pytorch import flat

_MAIN = "model.tflite"


def convert(request: ConvertRequest) -> Converted:
    warnings.simplefilter("ignore")
    model = explicit_state.load(request, "tflite")
    signature = model.signature
    Path(EXPORTED).mkdir()
    free = flat.dynamic_shapes(signature)
    # Without enable_x64, the user's int64 inputs and outputs would turn into int32.
    converted = litert_torch.convert(model.module, model.inputs, dynamic_shapes=free, enable_x64=True)
    converted.export(f"{EXPORTED}/{_MAIN}")
    ports = Ports(
        inputs=[f"args_{index}" for index in range(len(signature.inputs))],
        outputs=[f"output_{index}" for index in range(len(signature.outputs))],
    )
    return Converted(main=_MAIN, ports=ports, state=model.state, versions={"litert-torch": version("litert-torch")})
