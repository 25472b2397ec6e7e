"""Opens a TorchScript file. A traced one remembers its example inputs; a scripted one knows only their nesting."""

import contextlib
import re
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from edgeweb.common.findings import problem
from edgeweb.modelfiles import formats
from edgeweb.modelfiles.signatures import ANY_DTYPE, Signature, TensorSpec
from workers.frameworks import naming
from workers.frameworks.pytorch import state, traced_inputs
from workers.frameworks.pytorch.flat import Flat, spec_of, tensors_in

_UNKNOWN_OPERATOR = re.compile(r"Unknown builtin op: ([\w:]+)")


def _load(path: Path) -> Any:
    try:
        return torch.jit.load(path, map_location="cpu").eval()
    except RuntimeError as error:
        if unknown := _UNKNOWN_OPERATOR.findall(str(error)):
            raise formats.custom_operators(unknown, "PyTorch") from error
        raise


def method_names(network: Any) -> list[str]:
    public = [name for name in network._c._method_names() if not name.startswith("_")]
    return sorted(public, key=lambda name: (name != "forward", name))


class Scripted(Flat):
    def __init__(self, path: Path, method: str) -> None:
        super().__init__()
        self.network = network = _load(path)
        self._method = method or method_names(network)[0]
        arguments = getattr(network, self._method).schema.arguments[1:]
        traced = traced_inputs.read(path).get(self._method)
        if traced:
            self._example = dict(zip((argument.name for argument in arguments), traced, strict=False))
        else:
            required = (argument for argument in arguments if not argument.has_default_value())
            self._example = {argument.name: _blank(argument.name, argument.type) for argument in required}

        named = {naming.dotted(path): tensor for path, tensor in tensors_in(self._example)}
        inputs = [
            spec_of(name, tensor) if traced else TensorSpec(name=name, dtype=ANY_DTYPE, shape=None)
            for name, tensor in named.items()
        ]
        self.signature = Signature(method=self._method, inputs=inputs, outputs=[])
        if traced:
            watch = state.StateWatcher(network, self._method)
            # An example that does not run here, such as one traced on a GPU, still tells the inputs.
            with contextlib.suppress(RuntimeError, IndexError), torch.no_grad():
                outputs = self.named_outputs(*named.values())
                self.signature.outputs = list(map(spec_of, outputs, outputs.values()))
            if watch.changed():
                self.network = _load(path)

    def call(self, *inputs: Any) -> Any:
        remaining = iter(inputs)
        arguments = pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), self._example)
        return getattr(self.network, self._method)(*arguments.values())


def _blank(name: str, kind: Any) -> Any:
    if kind.kind() == "OptionalType":
        return _blank(name, kind.getElementType())
    if kind.kind() == "TupleType":
        return tuple(_blank(name, element) for element in kind.elements())
    if kind.kind() != "TensorType":
        cause = f"The scripted model takes {name!r} as {kind}, and the file does not say what that holds."
        raise problem("unsupported-type", "model", cause, "Save it with torch.export or torch.jit.trace, which do.")
    return torch.empty(0)
