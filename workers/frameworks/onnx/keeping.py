"""What an exporter does for a job that keeps layers in float, or traces them."""

from pathlib import Path

import onnx

from workers.exchange.messages import FLOAT_GRAPH, QUANTIZED_GRAPH, ExportRequest
from workers.frameworks.onnx import editing, graphs, sessions
from workers.frameworks.onnx.layers import Layers
from workers.frameworks.onnx.mixed_integers import MixedIntegers


def leave_for_tracing(order: ExportRequest, graph: Path, name: str = FLOAT_GRAPH) -> None:
    if order.for_tracing:
        editing.copy_model(graph, Path(name))


def keep_in_float(order: ExportRequest, original: Path, lowered: Path) -> list[str]:
    """Edits `lowered`, which was made from `original`. Returns notes for the result."""
    # These are slow to import.
    from workers.frameworks.onnx.mixed_halves import MixedHalves
    from workers.frameworks.onnx.precision import converted_share

    leave_for_tracing(order, original)
    leave_for_tracing(order, lowered, QUANTIZED_GRAPH)
    if not order.keep_float:
        return []
    layers, large = Layers(onnx.load(original)), sessions.is_large(original.parent)
    kept = layers.named(order.keep_float)
    mixer = (
        MixedHalves(layers, large=large)
        if order.target_precision == "fp16"
        else MixedIntegers(layers, onnx.load(lowered))
    )
    model, weights = mixer.keeping(kept), lowered.with_name(f"{lowered.name}.data")
    weights.unlink(missing_ok=True)
    onnx.save(model, lowered, save_as_external_data=large, location=weights.name)
    names = ", ".join(layer.name for layer in layers.all if layer in kept)
    share = f"{converted_share(graphs.read(lowered)):.0%} of the weights are {order.target_precision}"
    return [f"Kept in float, with the layers that share their tensors: {names}. {share}."]
