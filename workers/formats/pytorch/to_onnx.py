"""A sandboxed program that converts a .pt2 or TorchScript file to ONNX."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch

from workers.formats.pytorch import flat, loading
from workers.frameworks.messages import EXPORTED, Converted, ConvertOrder, Ports

_MAIN = "model.onnx"
_OPSET = 18


def convert(order: ConvertOrder) -> Converted:
    warnings.simplefilter("ignore")  # Deprecations, and tracing's advice to a model's author.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # That torchvision is absent.
    options: dict[str, Any]
    module, ports = loading.load(order.model), Ports.numbered(order.signature)
    inputs = flat.example_inputs(order.examples, order.signature)
    Path(EXPORTED).mkdir()
    if order.model.format == "pt2":
        # It still moves the weights to a file of their own if they need one.
        options = {"dynamo": True, "external_data": False, "verbose": False}
        options["dynamic_shapes"] = flat.dynamic_shapes(order.signature)
    else:
        # The older exporter is the one that reads TorchScript, branches and loops included.
        module = torch.jit.trace(module, inputs, check_trace=False)
        options = {
            "dynamo": False,
            "dynamic_axes": dict(zip(ports.inputs, flat.free_axes(order.signature), strict=True)),
        }
    names = {"input_names": ports.inputs, "output_names": ports.outputs}
    torch.onnx.export(module, inputs, f"{EXPORTED}/{_MAIN}", opset_version=_OPSET, **names, **options)
    return Converted(main=_MAIN, ports=ports, versions={"torch": torch.__version__})
