"""A sandboxed program that describes a .pt2 or TorchScript file."""

import collections
import contextlib

import torch

from edgeweb.core.findings import Problem
from edgeweb.core.signatures import Inspection
from workers.formats.pytorch import loading, scripted
from workers.frameworks.messages import Model


def inspect(upload: Model) -> Inspection:
    flat = loading.load(upload)
    others = []
    if upload.format == "pt2":
        calls = [node.target for node in flat.program.graph.nodes if node.op == "call_function"]
        operators = [call.__name__.partition(".")[0] for call in calls if hasattr(call, "namespace")]
        description = "PyTorch, from torch.export"
    else:
        kinds = [node.kind() for node in getattr(flat.network, flat.signature.method).inlined_graph.nodes()]
        operators = [kind.removeprefix("aten::") for kind in kinds if not kind.startswith("prim::")]
        description = "TorchScript"
        for name in scripted.method_names(flat.network)[1:]:
            with contextlib.suppress(Problem):
                others.append(scripted.Scripted(upload.path, name).signature)

    weights = list(flat.network.parameters())
    halves = any(weight.dtype == torch.float16 for weight in weights)
    return Inspection(
        **dict(flat.signature),
        format=upload.format,
        description=description,
        other_methods=others,
        operators=dict(collections.Counter(name for name in operators if not name.startswith("_assert")).most_common()),
        parameters=sum(weight.numel() for weight in weights),
        precision="int8" if any("quantize" in name for name in operators) else "fp16" if halves else "fp32",
    )
