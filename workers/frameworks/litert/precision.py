"""Quantizes a TFLite model, or converts it to fp16. Its inputs and outputs keep their types."""

import collections
import itertools
import math
from pathlib import Path
from typing import Any

from ai_edge_quantizer import calibrator, qtyping, quantizer, recipe, recipe_manager
from ai_edge_quantizer.utils import qsv_utils

from edgeweb.common.findings import problem
from edgeweb.modelfiles import precisions
from workers.exchange import tensors
from workers.exchange.messages import Steps
from workers.frameworks.litert import flatbuffer, fp16_weights

_OPERATORS = qtyping.TFLOperationName
_INDEPENDENT = Steps()
_WEIGHTED = ("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "CONV_2D_TRANSPOSE")
# The built-in operators that multiply by weights.
_MULTIPLYING = {
    *("FULLY_CONNECTED", "BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "CONV_3D"),
    *("CONV_3D_TRANSPOSE", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"),
    *("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN", "SVDF"),
}
# Quantizing more of a transformer would round its attention mask and residual stream, which ruins it.
_TRANSFORMER_MARKS = {("BATCH_MATMUL", False), ("GELU", False)}


def to_fp16(source: Path, destination: Path) -> None:
    """Stores the weights as fp16. LiteRT's CPU kernels still compute in float32."""
    _ready_to_quantize(source)
    tool = quantizer.Quantizer(str(source))
    casting = qtyping.OpQuantizationConfig(
        weight_tensor_config=qtyping.TensorQuantizationConfig(num_bits=16, dtype=qtyping.TensorDataType.FLOAT),
        compute_precision=qtyping.ComputePrecision.FLOAT,
        explicit_dequantize=True,
    )
    tool.update_quantization_recipe(".*", _OPERATORS.ALL_SUPPORTED, casting, quantizer.AlgorithmName.FLOAT_CASTING)
    tool.quantize(enable_progress_report=False).export_model(str(destination))
    # The quantizer passes over recurrent layers, among others.
    if fp16_weights.narrow(model := flatbuffer.read(destination), _MULTIPLYING):
        flatbuffer.write(model, destination)


def to_int8(source: Path, destination: Path, calibration: Path, steps: Steps = _INDEPENDENT) -> None:
    _refuse_layers_in_loops(model := _ready_to_quantize(source))
    method = flatbuffer.method(model, "")
    rules = recipe.static_wi8_ai8()
    if _TRANSFORMER_MARKS & set(flatbuffer.operator_names(model)):
        rules = [{**rule, "operation": _OPERATORS[name]} for rule in rules for name in _WEIGHTED]
    tool = quantizer.Quantizer(str(source), rules)
    for edge in (_OPERATORS.INPUT, _OPERATORS.OUTPUT):
        tool.update_quantization_recipe(".*", edge, algorithm_key=quantizer.AlgorithmName.NO_QUANTIZE)
    samples = list(tensors.read_named(calibration, method.inputs))
    (manager := recipe_manager.RecipeManager()).load_quantization_recipe(tool.get_quantization_recipe())
    ranges = _ranges(source, samples, steps, manager)
    tool.quantize(ranges, enable_progress_report=False).export_model(str(destination))
    _require_mostly_int8(flatbuffer.read(destination))


def _ranges(source: Path, samples: list[dict[str, tensors.Array]], steps: Steps, manager: Any) -> dict[str, Any]:
    model, starts = flatbuffer.read(source), [0]
    if flatbuffer.has_hidden_state(model):
        starts = [index for index in range(len(samples)) if steps.starts_afresh(index, len(samples))]
        # The calibrator reads every tensor that has a name, and fails on a variable's handle.
        for tensor in (tensor for graph in model.subgraphs for tensor in graph.tensors or ()):
            tensor.name = b"" if flatbuffer.TYPE_NAMES[tensor.type] == "RESOURCE" else tensor.name
        flatbuffer.write(model, source := source.with_stem("calibrated"))
    ranges: dict[str, Any] = {}
    # Only a new interpreter has fresh variables.
    for start, end in itertools.pairwise([*starts, len(samples)]):
        # The quantizer's own calibration keeps a moving average of each range, which is mostly the first sample's.
        observer = calibrator.Calibrator(str(source), num_threads=1, qsv_update_func=qsv_utils.min_max_update)
        observer.load_model_qsvs(ranges)
        observer.calibrate({flatbuffer.method(model, "").key: samples[start:end]}, manager)
        ranges = observer.get_model_qsvs()
    return ranges


def _refuse_layers_in_loops(model: flatbuffer.Flatbuffer) -> None:
    names = [name for name, _ in flatbuffer.operator_names(model)]
    loops = [step for graph in model.subgraphs for step in graph.operators or () if names[step.opcodeIndex] == "WHILE"]
    bodies = [model.subgraphs[loop.builtinOptions.bodySubgraphIndex] for loop in loops]
    if any(names[step.opcodeIndex] in _MULTIPLYING for body in bodies for step in body.operators or ()):
        cause = "LiteRT's quantizer cannot calibrate layers inside a loop, such as those of a Keras RNN."
        fix = "Leave --precision out, or try fp16."
        raise problem("precision-unsupported", "request", cause, fix)


def _ready_to_quantize(source: Path) -> flatbuffer.Flatbuffer:
    """Rewrites the file into a form that the quantizer accepts, and returns the model."""
    model = flatbuffer.read(source)
    fp16_weights.widen(model)
    # An older file has each operator's code only in the older field, and the quantizer would take them all for ADD.
    for code in model.operatorCodes or ():
        code.builtinCode = max(code.builtinCode, code.deprecatedBuiltinCode)
    # The quantizer tells tensors apart by name, and a stripped model has none.
    every = [tensor for graph in model.subgraphs for tensor in graph.tensors or ()]
    uses = collections.Counter(flatbuffer.text(tensor.name) for tensor in every)
    for index, tensor in enumerate(every):
        if not (name := flatbuffer.text(tensor.name)) or uses[name] > 1:
            tensor.name = f"{name}_edgeweb_{index}".encode()
    flatbuffer.write(model, source)
    return model


def _require_mostly_int8(model: flatbuffer.Flatbuffer) -> None:
    names, quantized = [name for name, _ in flatbuffer.operator_names(model)], 0
    left: collections.Counter[str] = collections.Counter()
    for graph in model.subgraphs:
        steps = [step for step in graph.operators or () if names[step.opcodeIndex] in _MULTIPLYING]
        for index, layer in {index: names[step.opcodeIndex] for step in steps for index in step.inputs}.items():
            tensor = graph.tensors[index]
            if index >= 0 and model.buffers[tensor.buffer].data is not None and len(tensor.shape) > 1:
                if flatbuffer.scaling(tensor):
                    quantized += math.prod(map(int, tensor.shape))
                else:
                    left[layer] += math.prod(map(int, tensor.shape))
    precisions.require_mostly_converted("int8", quantized, left)


def converted_share(model: flatbuffer.Flatbuffer) -> float:
    """Returns the share of the weights that are int8 or fp16. Without weights, it is 1 if anything is quantized."""
    sizes: collections.Counter[str] = collections.Counter()
    for tensor in flatbuffer.weights(model):
        sizes[flatbuffer.TYPE_NAMES[tensor.type]] += math.prod(tensor.shape) if len(tensor.shape or ()) > 1 else 0
    quantized = sizes["INT8"] + sizes["FLOAT16"]
    if total := quantized + sizes["FLOAT32"]:
        return quantized / total
    return float(("QUANTIZE", False) in flatbuffer.operator_names(model))
