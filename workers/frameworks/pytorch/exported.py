"""Opens a .pt2 file: a program from torch.export."""

import collections
import importlib
import logging
import re
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from edgeweb.common.findings import problem
from edgeweb.modelfiles import formats
from edgeweb.modelfiles.signatures import Signature
from workers.frameworks import naming
from workers.frameworks.pytorch.flat import Flat, leaves_in, spec_of, tensors_in

_CONTAINER_TYPE = re.compile(rb'\\"type\\": ?\\"([\w.]+)\\"')
_OPERATOR = re.compile(rb'"target": ?"torch\.ops\.(\w+)\.(\w+)')
_KEEP_THEIR_VALUES = ("to", "_to_copy", "view", "reshape", "unsqueeze", "squeeze", "slice", "expand", "clone")


class Exported(Flat):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.program = _load(path)
        self.network = self.program.module()
        nodes = {node.name: node for node in self.program.graph.nodes}
        arguments = [spec.arg for spec in self.program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
        # Flags and numbers keep the values that they were exported with.
        self._leaves = [getattr(argument, "value", nodes[argument.name].meta.get("val")) for argument in arguments]
        self._tensor_at = [index for index, leaf in enumerate(self._leaves) if isinstance(leaf, torch.Tensor)]

        limits = _index_limits(self.program)
        paths = self._input_paths(len(arguments))
        inputs = [spec_of(naming.dotted(paths[index]), self._leaves[index]) for index in self._tensor_at]
        for spec, index in zip(inputs, self._tensor_at, strict=True):
            spec.alias, spec.index_limit = arguments[index].name, limits.get(arguments[index].name)
        returned = [
            nodes[name].meta["val"] if name in nodes else None for name in self.program.graph_signature.user_outputs
        ]
        outputs = list(tensors_in(pytree.tree_unflatten(returned, self.program.call_spec.out_spec)))
        names = naming.output_names((path for path, _ in outputs), (spec.name for spec in inputs))
        self.signature = Signature(inputs=inputs, outputs=list(map(spec_of, names, (tensor for _, tensor in outputs))))

    def call(self, *inputs: Any) -> Any:
        leaves = list(self._leaves)
        for index, tensor in zip(self._tensor_at, inputs, strict=True):
            leaves[index] = tensor
        args, kwargs = pytree.tree_unflatten(leaves, self.program.call_spec.in_spec)
        return self.network(*args, **kwargs)

    def _input_paths(self, count: int) -> list[tuple[naming.Key, ...]]:
        args, kwargs = pytree.tree_unflatten(list(range(count)), self.program.call_spec.in_spec)
        known = self.program.module_call_graph[0].signature.forward_arg_names or []
        names = [known[index] if index < len(known) else f"input_{index}" for index in range(len(args))]
        return [path for path, _ in leaves_in(dict(zip(names, args, strict=True)) | kwargs)]


def _load(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        graphs = b"".join(archive.read(name) for name in names if re.search(r"(models/.*|program)\.json$", name))
    if not graphs and any("/aotinductor/" in name for name in names):
        raise formats.precompiled("one machine, by AOTInductor")
    operators = {(space.decode(), name.decode()) for space, name in _OPERATOR.findall(graphs)}
    for name in set(_CONTAINER_TYPE.findall(graphs)):
        _stand_in_for(name.decode())
    if any(space == "quantized_decomposed" for space, _ in operators):
        importlib.import_module("torch.ao.quantization.fx._decomposed")  # Registers them.

    # The reason for a failure is only logged.
    reasons = _Reasons()
    logging.getLogger("torch.export").addHandler(reasons)
    try:
        return torch.export.load(path)
    except Exception as error:
        if unknown := _unknown(operators):
            raise formats.custom_operators(unknown, "PyTorch") from error
        cause = f"PyTorch {_version()} cannot load this .pt2 file."
        fix = f"Export it again on the CPU, with PyTorch 2.7 to {_version()}."
        raise problem("model-unreadable", "model", cause, fix, reasons.lines or [str(error)[:1000]]) from error


def _version() -> str:
    return str(torch.__version__).partition("+")[0]


def _unknown(operators: set[tuple[str, str]]) -> list[str]:
    return [f"{space}::{name}" for space, name in operators if not hasattr(getattr(torch.ops, space), name)]


class _Reasons(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info:
            self.lines.append(repr(record.exc_info[1])[:1000])


def _stand_in_for(type_name: str) -> None:
    """Lets a file load without the class of its inputs or outputs, such as one of Hugging Face's ModelOutputs."""
    if type_name in pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE:
        return
    kind = type(type_name, (collections.OrderedDict,), {})

    def flatten(held: Any) -> tuple[list[Any], Any]:
        return list(held.values()), held.context

    def flatten_with_keys(held: Any) -> tuple[list[Any], Any]:
        return [(pytree.MappingKey(key), value) for key, value in held.items()], held.context

    def unflatten(values: Any, context: Any) -> Any:
        values = list(values)
        # A dataclass's context is its field names, and then those that were None.
        keys = context[0] if isinstance(context, list) and context and isinstance(context[0], list) else context
        fits = isinstance(keys, list) and len(keys) == len(values)
        held = kind(zip(keys if fits else range(len(values)), values, strict=True))
        held.context = context
        return held

    pytree.register_pytree_node(
        kind, flatten, unflatten, serialized_type_name=type_name, flatten_with_keys_fn=flatten_with_keys
    )


def _index_limits(program: Any) -> dict[str, int]:
    origins = {node: node.name for node in program.graph.nodes if node.op == "placeholder"}
    limits: dict[str, int] = {}
    for node in program.graph.nodes:
        operator = getattr(node.target, "__name__", "").partition(".")[0]
        if operator in _KEEP_THEIR_VALUES and node.args[0] in origins:
            origins[node] = origins[node.args[0]]
        elif operator == "embedding" and node.args[1] in origins:
            name, length = origins[node.args[1]], int(node.args[0].meta["val"].shape[0])
            limits[name] = min(limits.get(name, length), length)
    return limits
