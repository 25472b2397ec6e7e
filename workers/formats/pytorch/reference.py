"""A sandboxed program that runs a .pt2 or TorchScript file in PyTorch."""

import torch

from workers.formats.pytorch import loading
from workers.frameworks.messages import Model, Reference, ReferenceOrder
from workers.frameworks.tensors import Array, Sample
from workers.samples import reference


class _Session:
    runtime = f"PyTorch {torch.__version__}"

    def __init__(self, model: Model) -> None:
        self._flat = loading.load(model)
        self._saved = [(buffer, buffer.clone()) for buffer in self._flat.buffers()]

    def run(self, inputs: Sample) -> dict[str, Array]:
        with torch.no_grad():
            for buffer, value in self._saved:
                if not torch.equal(buffer, value):
                    buffer.copy_(value)
            outputs = self._flat.named_outputs(*map(torch.from_numpy, inputs))
        return {name: tensor.detach().numpy().copy() for name, tensor in outputs.items()}


def run(order: ReferenceOrder) -> Reference:
    return reference.run(_Session(order.model), order)
