"""Finds the tensors and attributes that a PyTorch model changes when it runs."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import torch

# Their results share the memory of their first argument.
_VIEWS = {"select", "slice", "narrow", "view", "view_as", "squeeze", "unsqueeze", "t", "transpose", "permute"}
_VIEWS |= {"data", "detach", "__getitem__", "unchecked_cast"}


class StateWatcher:
    """Detects which tensors and attributes a run changes. Create it before the run.

    Every write in place raises a tensor's version number.
    """

    def __init__(self, network: Any, method: str) -> None:
        if isinstance(network, torch.jit.ScriptModule):
            graph = ScriptGraph(network, getattr(network, method).inlined_graph)
            # These are known without a run, which may not take the branch that writes them.
            self._written, held = graph.written, graph.tensors()
        else:
            targets = [node.target for node in network.graph.nodes if node.op == "get_attr" and node.users]
            self._written, held = set(), {target: value_at(network, target) for target in targets}
        self._versions = {name: (each, each._version) for name, each in held.items() if torch.is_tensor(each)}

    def changed(self) -> list[str]:
        return sorted(self._written | {name for name, (each, was) in self._versions.items() if each._version != was})


class ScriptGraph:
    """The attributes that an inlined TorchScript graph reads and writes, by their dotted paths."""

    def __init__(self, network: Any, graph: Any) -> None:
        self._network = network
        self._paths: dict[int, str] = {next(graph.inputs()).unique(): ""}
        self._constants: dict[str, Any] = {}
        self.types: dict[str, str] = {}  # Of the attributes of modules.
        self.written: set[str] = set()
        modules = {name for name, _ in network.named_modules(remove_duplicate=False)}
        read = set()
        for node in nodes_in(graph):
            if node.kind() in ("prim::GetAttr", "prim::SetAttr"):
                path = self.path_of(node)
                if node.kind() == "prim::SetAttr":
                    self.written.add(path)
                else:
                    read.add(path)
                    self._paths[node.output().unique()] = path
                    if path.rpartition(".")[0] in modules:
                        self.types[path] = node.output().type().kind()
            elif node.kind() == "prim::Constant" and node.output().type().kind() == "TensorType":
                self._constants[f"traced constant {len(self._constants) + 1}"] = node.t("value")
            else:
                self._follow(node)
        # What is only ever written has no effect. An object that could not be followed may be read under another path.
        self.written = {path for path in self.written if path in read or path.startswith("?")}

    def path_of(self, node: Any) -> str:
        """Returns the dotted path of the attribute that a GetAttr or a SetAttr node names."""
        return ".".join(filter(None, [self._paths.get(node.inputsAt(0).unique(), "?"), node.s("name")]))

    def tensors(self) -> dict[str, Any]:
        paths = [path for path, kind in self.types.items() if kind == "TensorType"]
        return {path: value_at(self._network, path) for path in paths} | self._constants

    def _follow(self, node: Any) -> None:
        paths = [self._paths.get(value.unique()) for value in node.inputs()]
        if not any(paths):
            return
        if paths[0] and node.kind().partition("::")[2] in _VIEWS:
            self._paths[node.output().unique()] = paths[0]
        elif node.kind().startswith("aten::") and "!" in node.schema():
            for path, argument in zip(paths, torch._C.parse_schema(node.schema()).arguments, strict=False):
                if path and argument.alias_info and argument.alias_info.is_write:
                    self.written.add(path)


def make_buffers(network: Any, paths: Iterable[str]) -> None:
    """Registers these attributes as buffers, since ExecuTorch loses writes to a parameter and refuses other ones."""
    for path in paths:
        owner_path, _, name = path.rpartition(".")
        owner, tensor = value_at(network, owner_path), value_at(network, path)
        if name not in owner._buffers:
            delattr(owner, name)
            owner.register_buffer(name, tensor.detach())


def nodes_in(block: Any) -> Iterator[Any]:
    """Yields the block's nodes, including those inside its branches and loops."""
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from nodes_in(inner)


def value_at(network: Any, path: str) -> Any:
    return functools.reduce(getattr, filter(None, path.split(".")), network)


def tensor_at(network: Any, path: str) -> Any:
    """Returns a copy of an attribute as a tensor. A number becomes a tensor without axes."""
    return torch.as_tensor(value_at(network, path)).detach().clone(memory_format=torch.contiguous_format)
