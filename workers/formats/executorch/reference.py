"""A sandboxed program that runs a .pte file in ExecuTorch's own runtime."""

from importlib.metadata import version

import torch
from executorch.runtime import Runtime

from workers.frameworks.messages import Reference, ReferenceOrder
from workers.frameworks.tensors import Array, Sample
from workers.samples import reference


class _Session:
    runtime = f"ExecuTorch {version('executorch')}"

    def __init__(self, order: ReferenceOrder) -> None:
        self._order = order

    def run(self, inputs: Sample) -> dict[str, Array]:
        # Loading it again is the only way to clear its mutable buffers.
        program = Runtime.get().load_program(self._order.model.path)
        outputs = program.load_method(self._order.signature.method).execute(list(map(torch.from_numpy, inputs)))
        specs = self._order.signature.outputs
        return {spec.name: tensor.numpy().copy() for spec, tensor in zip(specs, outputs, strict=True)}


def run(order: ReferenceOrder) -> Reference:
    return reference.run(_Session(order), order)
