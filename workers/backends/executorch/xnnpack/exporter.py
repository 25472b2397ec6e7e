"""A sandboxed program that lowers a PyTorch model to XNNPACK."""

from typing import Any

import torch
from executorch.backends.xnnpack._passes.convert_to_sdpa import ConvertToSDPAPass
from executorch.backends.xnnpack._passes.convert_to_upsample_bilinear2d import ConvertToUpsampleBilinear2d
from executorch.backends.xnnpack.partition.graphs import bilinear_2d, sdpa
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir import to_edge_transform_and_lower

from workers.backends.executorch import lowering
from workers.backends.executorch.precompiled import DELEGATES, XNNPACK
from workers.exchange.messages import Export, ExportRequest

_TRANSFORMER_MARKS = {"aten::layer_norm", "aten::gelu", "aten::scaled_dot_product_attention"}


class _Quantizer(XNNPACKQuantizer):  # type: ignore[misc]
    def transform_for_annotation(self, model: Any) -> Any:
        """Leaves the model unchanged.

        The base class turns every scalar operand into a float, and with it any index that is computed from one.
        """
        return model


def export(request: ExportRequest) -> Export:
    captured = lowering.capture(request)
    if request.calibration:
        lowering.quantize(captured, _quantizer(captured))
    _search_only_where_it_may_match(ConvertToUpsampleBilinear2d, bilinear_2d, "get_graphs_dict", "aten.index.")
    _search_only_where_it_may_match(ConvertToSDPAPass, sdpa, "get_graphs", "softmax")
    edge = to_edge_transform_and_lower(captured.program, partitioner=[XnnpackPartitioner()])
    return lowering.finish(captured, edge, DELEGATES[XNNPACK])


def _quantizer(captured: lowering.Captured) -> Any:
    quantizer = _Quantizer().set_global(get_symmetric_quantization_config(is_per_channel=True))
    if captured.operators() & _TRANSFORMER_MARKS:
        # Rounding a transformer's attention mask and residual stream ruins it.
        weighted = (torch.ops.aten.linear.default, torch.ops.aten.conv1d.default, torch.ops.aten.conv2d.default)
        quantizer.set_filter_function(lambda node: node.target in weighted)
    return quantizer


def _search_only_where_it_may_match(rewrite: Any, module: Any, patterns: str, marker: str) -> None:
    """Makes a rewriting pass skip graphs that lack the `marker` operator, which all its patterns contain.

    Such a pass exports small models to get its patterns, which takes seconds.
    """
    call, make_patterns = rewrite.call, getattr(module, patterns)

    def call_with_fitting_patterns(self: Any, graph: Any) -> Any:
        may_match = any(marker in getattr(node.target, "__name__", "") for node in graph.graph.nodes)
        setattr(module, patterns, make_patterns if may_match else dict)
        return call(self, graph)

    rewrite.call = call_with_fitting_patterns
