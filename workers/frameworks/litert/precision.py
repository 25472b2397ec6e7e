"""Lowers a TFLite model's precision. Its inputs and outputs keep their types."""

import collections
import math
from pathlib import Path

from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe, recipe_manager
from ai_edge_quantizer.utils import qsv_utils

from workers.frameworks import tensors
from workers.frameworks.litert import flatbuffer

_OPERATORS = qtyping.TFLOperationName
_WEIGHTED = ("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "CONV_2D_TRANSPOSE")
# Quantizing more of a transformer would round its attention mask and residual stream, which ruins it.
_TRANSFORMER_MARKS = {("BATCH_MATMUL", False), ("GELU", False)}


def to_fp16(source: Path, destination: Path) -> None:
    """LiteRT's CPU kernels compute in float32, so this halves the weights only."""
    tool = quantizer.Quantizer(str(source))
    halves = qtyping.OpQuantizationConfig(
        weight_tensor_config=qtyping.TensorQuantizationConfig(num_bits=16, dtype=qtyping.TensorDataType.FLOAT),
        compute_precision=qtyping.ComputePrecision.FLOAT,
        explicit_dequantize=True,
    )
    tool.update_quantization_recipe(".*", _OPERATORS.ALL_SUPPORTED, halves, quantizer.AlgorithmName.FLOAT_CASTING)
    tool.quantize(enable_progress_report=False).export_model(str(destination))


def to_int8(source: Path, destination: Path, calibration: Path) -> None:
    model = flatbuffer.read(source)
    method = flatbuffer.method(model, "")
    rules = recipe.static_wi8_ai8()
    if _TRANSFORMER_MARKS & set(flatbuffer.operator_names(model)):
        rules = [{**rule, "operation": _OPERATORS[name]} for rule in rules for name in _WEIGHTED]
    tool = quantizer.Quantizer(str(source), rules)
    for edge in (_OPERATORS.INPUT, _OPERATORS.OUTPUT):
        tool.update_quantization_recipe(".*", edge, algorithm_key=quantizer.AlgorithmName.NO_QUANTIZE)
    samples = list(tensors.read_named(calibration, method.inputs))
    # The quantizer's own calibration keeps a moving average of each range, which is mostly the first sample's.
    observer = calibrator.Calibrator(str(source), num_threads=1, qsv_update_func=qsv_utils.min_max_update)
    (manager := recipe_manager.RecipeManager()).load_quantization_recipe(tool.get_quantization_recipe())
    observer.calibrate({method.key: samples}, manager)
    tool.quantize(observer.get_model_qsvs(), enable_progress_report=False).export_model(str(destination))


def lowered_share(model: flatbuffer.Flatbuffer) -> float:
    """Of its weights. A model that has none counts as lowered if any arithmetic is."""
    sizes: collections.Counter[str] = collections.Counter()
    for tensor in flatbuffer.weights(model):
        sizes[flatbuffer.TYPE_NAMES[tensor.type]] += math.prod(tensor.shape) if len(tensor.shape or ()) > 1 else 0
    lowered = sizes["INT8"] + sizes["FLOAT16"]
    if total := lowered + sizes["FLOAT32"]:
        return lowered / total
    return float(("QUANTIZE", False) in flatbuffer.operator_names(model))
