"""A PyTorch model as a module from a flat list of tensors to a flat tuple, which is all that a converter sees."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edgeweb.modelfiles import formats
from edgeweb.modelfiles.signatures import Signature, TensorSpec
from workers.exchange import tensors
from workers.exchange.tensors import DTYPES
from workers.frameworks import naming
from workers.frameworks.naming import Key


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Subclasses supply `call`, which takes the flat inputs and returns whatever the model does."""

    signature: Signature

    def call(self, *inputs: Any) -> Any:
        raise NotImplementedError

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        return tuple(tensor for _, tensor in tensors_in(self.call(*inputs)))

    def named_outputs(self, *inputs: Any) -> dict[str, Any]:
        found = list(tensors_in(self.call(*inputs)))
        names = naming.output_names((path for path, _ in found), (spec.name for spec in self.signature.inputs))
        return {name: tensor for name, (_, tensor) in zip(names, found, strict=True)}


def leaves_in(value: Any, path: tuple[Key, ...] = ()) -> Iterator[tuple[tuple[Key, ...], Any]]:
    if isinstance(value, Mapping):
        children = list(value.items())
    elif isinstance(value, tuple | list):
        children = list(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    else:
        yield path, value
        return
    for key, child in children:
        yield from leaves_in(child, (*path, key))


def tensors_in(value: Any) -> Iterator[tuple[tuple[Key, ...], Any]]:
    return ((path, leaf) for path, leaf in leaves_in(value) if isinstance(leaf, torch.Tensor))


def spec_of(name: str, tensor: Any) -> TensorSpec:
    dtype = str(tensor.dtype).removeprefix("torch.")
    if dtype not in DTYPES:
        raise formats.unsupported_type(name, dtype)
    return TensorSpec(
        name=name, dtype=dtype, shape=[axis if isinstance(axis, int) else str(axis) for axis in tensor.shape]
    )


def example_inputs(samples: Path, signature: Signature) -> tuple[Any, ...]:
    """Returns the largest sample as tensors, since tracing takes an axis of 0 or 1 to be fixed."""
    largest = max(tensors.read(samples, len(signature.inputs)), key=lambda sample: sum(map(np.size, sample)))
    return tuple(torch.from_numpy(np.array(array)) for array in largest)


def free_axes(signature: Signature) -> list[list[int]]:
    return [[index for index, axis in enumerate(spec.shape or ()) if axis is None] for spec in signature.inputs]


def dynamic_shapes(signature: Signature) -> Any:
    """Returns the free axes in the form that torch.export takes for `Flat.forward`."""
    axes = tuple(dict.fromkeys(free, torch.export.Dim.AUTO) for free in free_axes(signature))
    return (axes,) if any(axes) else None
