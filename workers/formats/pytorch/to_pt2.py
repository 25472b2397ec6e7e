"""A sandboxed program that converts TorchScript to a torch.export program."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch._export.converter import TS2EPConverter

from workers.exchange import carried_state
from workers.exchange.messages import EXPORTED, Converted, ConvertRequest, Ports
from workers.formats.pytorch import explicit_state

_MAIN = "model.pt2"


def convert(request: ConvertRequest) -> Converted:
    warnings.simplefilter("ignore")
    model = explicit_state.load(request, "pt2")
    try:
        program = as_program(model)
    except Exception as error:  # The converter's errors have no common class.
        if not model.state:
            raise
        reason = "torch.export cannot follow it, as when it decides a branch or an index by a Python number"
        fix = "Use onnxruntime-cpu, whose route keeps branches and numbers, or upload a .pt2 from torch.export."
        raise carried_state.refusal("pt2", reason, fix, str(error).strip().splitlines()[0][:1000]) from error
    Path(EXPORTED).mkdir()
    torch.export.save(program, f"{EXPORTED}/{_MAIN}")
    ports = Ports.numbered(model.signature)
    return Converted(main=_MAIN, ports=ports, state=model.state, versions={"torch": torch.__version__})


def as_program(model: explicit_state.Convertible) -> Any:
    # The converter leaves every axis free, and exporting again fixes them.
    return torch.export.export(TS2EPConverter(model.traced(), model.inputs).convert().module(), model.inputs)
