"""A sandboxed program that converts TorchScript to a torch.export program."""

import warnings
from pathlib import Path

import torch
from torch._export.converter import TS2EPConverter

from workers.formats.pytorch import flat, loading
from workers.frameworks.messages import EXPORTED, Converted, ConvertOrder, Ports

_MAIN = "model.pt2"


def convert(order: ConvertOrder) -> Converted:
    warnings.simplefilter("ignore")
    inputs = flat.example_inputs(order.examples, order.signature)
    traced = torch.jit.trace(loading.load(order.model), inputs, check_trace=False)
    # The converter leaves every axis free, and exporting again fixes them.
    program = torch.export.export(TS2EPConverter(traced, inputs).convert().module(), inputs)
    Path(EXPORTED).mkdir()
    torch.export.save(program, f"{EXPORTED}/{_MAIN}")
    return Converted(main=_MAIN, ports=Ports.numbered(order.signature), versions={"torch": torch.__version__})
