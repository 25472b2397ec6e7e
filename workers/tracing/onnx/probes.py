"""Making a graph return its inner tensors, and cutting it apart at them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from edgeweb.modelfiles.signatures import TensorSpec
from workers.exchange import tensors
from workers.exchange.tensors import Sample
from workers.frameworks.onnx import editing, graphs, sessions
from workers.frameworks.onnx.layers import DEQUANTIZE, QUANTIZE

_DTYPES = {"float": "float32", "double": "float64"}


@dataclass(frozen=True)
class Candidate:
    spec: TensorSpec
    size: int  # In bytes, for one sample.


class Graph:
    def __init__(self, model: onnx.ModelProto, data_folder: Path) -> None:
        self.model, self.folder = model, data_folder
        self._writers, self._readers = editing.writers(model.graph.node), editing.readers(model.graph.node)
        self._ends = {value.name for value in model.graph.output}
        self._constants = graphs.constants(model)

    def seen_as(self, tensor: str) -> str | None:
        """Returns the tensor that later layers read in its place: the dequantized one, if it is quantized.

        Exposing a tensor before it is quantized would make its layer compute in float.
        """
        readers = self._readers[tensor]
        if tensor not in self._writers or not (readers or tensor in self._ends):
            return None
        if tensor not in self._ends and [node.op_type for node in readers] == [QUANTIZE]:
            after = [node for node in self._readers[readers[0].output[0]] if node.op_type == DEQUANTIZE]
            tensor = after[0].output[0] if after else tensor
        # A runner's manifest holds a name as the rest of a line.
        return tensor if tensor.isprintable() and tensor == tensor.strip() else None

    def step_of(self, tensor: str) -> float:
        """Returns a quantized tensor's step size, or 0 for a float one.

        It is an 8-bit step at any width, since an NPU's 16-bit lookup tables are coarser than its numbers.
        """
        node = self._writers[tensor]
        if node.op_type != DEQUANTIZE or node.input[1] not in self._constants:
            return 0
        scale = onnx.numpy_helper.to_array(self._constants[node.input[1]], str(self.folder))
        zero = self._constants.get(node.input[2]) if len(node.input) > 2 else None
        wide = zero is not None and zero.data_type in (onnx.TensorProto.INT16, onnx.TensorProto.UINT16)
        return float(np.abs(scale).max()) * (257 if wide else 1)

    def candidates(self, names: Iterable[str], sample: Sample) -> dict[str, Candidate]:
        """Returns the named tensors that a runner can return. Only their shapes are fetched, to save memory."""
        untyped = [onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names)]
        if not untyped:
            return {}
        kinds = sessions.Session(self._with(self.model.graph.node, untyped), self.folder).output_types
        matches = {name: re.fullmatch(r"tensor\((\w+)\)", kind) for name, kind in kinds.items()}
        dtypes = {name: _DTYPES.get(match[1], match[1]) for name, match in matches.items() if match}
        dtypes = {name: dtype for name, dtype in dtypes.items() if dtype in tensors.DTYPES}
        asking = [onnx.helper.make_node("Shape", [name], [f"edgeweb_shape_{name}"]) for name in dtypes]
        asked = [onnx.ValueInfoProto(name=node.output[0]) for node in asking]
        shapes = sessions.Session(self._with([*self.model.graph.node, *asking], asked), self.folder).run(sample)
        return {
            name: Candidate(
                TensorSpec(name=name, dtype=dtype, shape=None), math.prod(shape.tolist()) * np.dtype(dtype).itemsize
            )
            for (name, dtype), shape in zip(dtypes.items(), shapes.values(), strict=True)
            if math.prod(shape.tolist()) > 0 and len(shape) <= tensors.MAX_RANK
        }

    def exposing(self, specs: Iterable[TensorSpec]) -> onnx.ModelProto:
        """Returns the model with these tensors as further outputs, and otherwise the same graph that the target got."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        model.graph.output.extend(_declared(spec.name, spec) for spec in specs if spec.name not in self._ends)
        return model

    def returning(self, names: Iterable[str]) -> onnx.ModelProto:
        return self._with(self.model.graph.node, [onnx.ValueInfoProto(name=name) for name in names])

    def cut_at(self, specs: Sequence[TensorSpec]) -> onnx.ModelProto:
        """Returns a model that takes these tensors as further inputs, and computes each from those before it."""
        given, read_as, nodes = [], {}, []
        for index, spec in enumerate(specs):
            given.append(_declared(f"edgeweb_given_{index}", spec))
            read_as[spec.name], node = given[-1].name, self._writers[spec.name]
            quantizer = self._writers.get(node.input[0]) if node.op_type == DEQUANTIZE else None
            if quantizer is not None and quantizer.op_type == QUANTIZE:
                # Rounding it again changes nothing, and keeps the next layer in integers.
                del read_as[spec.name]
                read_as[node.input[0]] = f"edgeweb_given_integers_{index}"
                nodes.append(editing.rewired(quantizer, {quantizer.input[0]: given[-1].name}, read_as))
                nodes[-1].name = ""
        outputs = {spec.name: f"edgeweb_alone_{index}" for index, spec in enumerate(specs)}
        for node in self.model.graph.node:
            nodes.append(editing.rewired(node, read_as))
            for name in outputs.keys() & set(node.output):
                is_rounded = name not in read_as
                nodes.append(editing.rewired(node, {}, outputs) if is_rounded else _copying(name, outputs[name]))
                nodes[-1].name = ""
        model = self._with(nodes, [onnx.ValueInfoProto(name=name) for name in outputs.values()])
        model.graph.input.extend(given)
        return model

    def _with(self, nodes: Iterable[onnx.NodeProto], outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
        return editing.rebuilt(self.model, list(nodes), outputs)


def _copying(source: str, name: str) -> onnx.NodeProto:
    return onnx.helper.make_node("Identity", [source], [name])


def _declared(name: str, spec: TensorSpec) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(spec.dtype)), None)
