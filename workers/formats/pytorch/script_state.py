"""Turns the attributes that a TorchScript model changes into values of its graph.

Both of PyTorch's converters silently mistranslate writes to attributes.
"""

from typing import Any

import torch

from workers.frameworks.pytorch import flat, state

_PLAIN_TYPES = ("TensorType", "IntType", "FloatType", "BoolType")


class WithAttributes(torch.nn.Module):  # type: ignore[misc]
    """Sets the attributes from its last inputs, runs the model, and returns them too. Tracing keeps all three."""

    def __init__(self, model: flat.Flat, paths: list[str]) -> None:
        super().__init__()
        self.flat, self._owners = model, []
        for index, path in enumerate(paths):
            owner_path, _, name = path.rpartition(".")
            owner, value = state.value_at(model.network, owner_path), state.value_at(model.network, path)
            held = f"getattr(self, {name!r})"
            given = "value.clone()" if torch.is_tensor(value) else f"{type(value).__name__}(value)"
            taken = held if torch.is_tensor(value) else f"torch.tensor({held})"
            owner.define(
                f"def edgeweb_set_{index}(self, value: Tensor) -> Tensor:\n"
                f"    self.{name} = {given}\n"
                "    return value\n"
                f"def edgeweb_get_{index}(self) -> Tensor:\n"
                f"    return {taken}\n"
            )
            self._owners.append(owner)

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        own = len(inputs) - len(self._owners)
        for index, owner in enumerate(self._owners):
            getattr(owner, f"edgeweb_set_{index}")(inputs[own + index])
        outputs = self.flat(*inputs[:own])
        return (*outputs, *(getattr(owner, f"edgeweb_get_{index}")() for index, owner in enumerate(self._owners)))


def without_fixed_form(fresh: flat.Flat, after_run: flat.Flat, paths: list[str]) -> list[str]:
    """Returns the attributes that one fixed tensor cannot hold: lists, optionals and tensors that change shape."""
    graph = getattr(fresh.network, fresh.signature.method).inlined_graph
    types = state.ScriptGraph(fresh.network, graph).types

    def is_fixed(path: str) -> bool:
        if types.get(path) not in _PLAIN_TYPES:
            return False
        before, after = (state.tensor_at(model.network, path) for model in (fresh, after_run))
        return bool(before.shape == after.shape and before.dtype == after.dtype)

    return [path for path in paths if not is_fixed(path)]


def replace_attributes(traced: Any, paths: list[str]) -> None:
    """Edits a trace of `WithAttributes`, so that each read of those attributes takes the value last written."""
    torch._C._jit_pass_inline(traced.graph)
    _forward_writes(traced.graph, {}, state.ScriptGraph(traced, traced.graph), set(paths))
    torch._C._jit_pass_dce(traced.graph)


def _forward_writes(block: Any, latest: dict[str, Any], graph: state.ScriptGraph, paths: set[str]) -> None:
    for node in list(block.nodes()):
        if node.kind() == "prim::GetAttr" and graph.path_of(node) in paths:
            node.output().replaceAllUsesWith(latest[graph.path_of(node)])
        elif node.kind() == "prim::SetAttr" and graph.path_of(node) in paths:
            latest[graph.path_of(node)] = node.inputsAt(1)
            node.destroy()
        elif bodies := list(node.blocks()):
            inner = (each for body in bodies for each in state.nodes_in(body) if each.kind() == "prim::SetAttr")
            written = sorted(paths.intersection(map(graph.path_of, inner)))
            # What a branch or a loop writes becomes one of its results, and a loop takes it in again.
            for body in bodies:
                own = dict(latest)
                for path in written if node.kind() == "prim::Loop" else ():
                    node.addInput(latest[path])
                    own[path] = body.addInputToBlock().setType(latest[path].type())
                _forward_writes(body, own, graph, paths)
                for path in written:
                    body.registerOutput(own[path])
            for path in written:
                latest[path] = node.addOutput().setType(latest[path].type())
