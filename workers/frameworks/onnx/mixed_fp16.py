"""Builds ONNX models in which only some layers are converted to fp16."""

from collections.abc import Collection

import onnx
from onnxruntime.transformers import float16

from workers.frameworks.onnx import editing
from workers.frameworks.onnx.layers import Layer, Layers

_HALF, _FLOAT = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT


class MixedFp16:
    def __init__(self, layers: Layers, *, large: bool = False) -> None:
        self._layers, self._large = layers, large

    @property
    def quantized_layers(self) -> list[Layer]:
        return [layer for layer in self._layers.all if not layer.only_moves]

    def with_float_layers(self, kept: Collection[Layer]) -> onnx.ModelProto:
        """Returns the model in fp16, but for the `kept` layers and the layers that read them.

        Without the readers, a value that is too large for fp16 would still overflow.
        """
        written = [name for layer in kept for output in layer.outputs for name in self._layers.with_moved(output)]
        return self._converted({*kept, *(layer for name in written for layer in self._layers.readers[name])})

    def quantizing_only(self, layer: Layer) -> onnx.ModelProto:
        return self._converted(set(self._layers.all) - {layer})

    def _converted(self, floats: set[Layer]) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self._layers.model)
        # The converter knows a node only by its name.
        outputs, names, blocked = {name for layer in floats for node in layer.nodes for name in node.output}, set(), []
        for index, node in enumerate(model.graph.node):
            if not node.name or node.name in names:
                node.name = f"{node.op_type}_unnamed_{index}"
            names.add(node.name)
            blocked += [node.name] if outputs.intersection(filter(None, node.output)) else []
        model = float16.convert_float_to_float16(
            model, keep_io_types=True, disable_shape_infer=self._large, node_block_list=blocked
        )
        return _without_round_trips(model, names)


def _without_round_trips(model: onnx.ModelProto, own_nodes: set[str]) -> onnx.ModelProto:
    """Removes the casts to fp16 and back that the converter puts between two float nodes."""
    graph = model.graph
    casts = [node for node in graph.node if node.op_type == "Cast" and node.name not in own_nodes]
    down = {node.output[0]: node.input[0] for node in casts if node.attribute[0].i == _HALF}
    trips = {
        node.output[0]: down[node.input[0]] for node in casts if node.attribute[0].i == _FLOAT and node.input[0] in down
    }
    ends = {value.name for value in graph.output}
    nodes = [
        onnx.helper.make_node("Identity", [trips[node.output[0]]], node.output, node.name)
        if node.output[0] in ends & trips.keys()
        else editing.rewired(node, trips)
        for node in graph.node
    ]
    made = editing.rebuilt(model, nodes, graph.output)
    # A tensor that no longer exists in fp16 gives its name back, by which a trace finds it.
    written = editing.writers(made.graph.node)
    names = {exact: half for half, exact in down.items() if half not in written and exact in written}
    return editing.rebuilt(made, [editing.rewired(node, names, names) for node in made.graph.node], graph.output)
