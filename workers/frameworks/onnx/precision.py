"""Quantizes an ONNX model, or converts it to fp16. Its inputs and outputs keep their types."""

import collections
import math
from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.transformers import float16

from edgeweb.common.findings import problem
from edgeweb.modelfiles import precisions
from edgeweb.modelfiles.signatures import Signature
from workers.exchange import tensors
from workers.exchange.tensors import Array
from workers.frameworks.onnx import editing, graphs, sessions, widening

PER_CHANNEL_OPSET = 13
FP16_OPSET = 12  # On arm64, ONNX Runtime turns an older MaxPool into one that it has no fp16 kernel for.
_WEIGHTED = ["Conv", "ConvTranspose", "Gemm", "MatMul"]
_MULTIPLYING = {*_WEIGHTED, "DeformConv", "Einsum", "LSTM", "GRU", "RNN", "Attention", "FusedConv", "FusedMatMul"}
# In a convolutional network these keep the layers between two convolutions in integers. In a transformer they would
# round the attention mask and the residual stream, which ruins it.
_BETWEEN_CONVOLUTIONS = ["Add", "Relu", "Clip", "MaxPool", "AveragePool", "GlobalAveragePool"]
_REDUCED_TYPES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8, onnx.TensorProto.UINT8)
_NORMALIZATIONS = ("LayerNormalization", "InstanceNormalization")
_TRANSFORMER_MARKS = {"LayerNormalization", "Erf", "Gelu", "Attention"}


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, path: Path, signature: Signature) -> None:
        self._feeds = tensors.read_named(path, [spec.name for spec in signature.inputs])

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def to_fp16(source: Path, destination: Path) -> None:
    large = sessions.is_large(source.parent)
    model = float16.convert_float_to_float16(onnx.load(source), keep_io_types=True, disable_shape_infer=large)
    onnx.save(model, destination, save_as_external_data=large, location=f"{destination.name}.data")


def to_int8(source: Path, destination: Path, calibration: Path, signature: Signature) -> None:
    model = _ready_to_quantize(source)
    present = {node.op_type for node in graphs.nodes(model)}
    convolutional = "Conv" in present and not present & _TRANSFORMER_MARKS
    quantization.quantize_static(
        source,
        destination,
        _Samples(calibration, signature),
        quant_format=quantization.QuantFormat.QDQ,
        op_types_to_quantize=_WEIGHTED + (_BETWEEN_CONVOLUTIONS if convolutional else []),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        use_external_data_format=sessions.is_large(source.parent),
        extra_options={"MatMulConstBOnly": True},
    )
    _require_mostly_integers(graphs.read(destination), "int8")


def to_integers_throughout(source: Path, destination: Path, calibration: Path, signature: Signature, bits: int) -> Path:
    """Quantizes every operator, as an NPU requires. Activations get `bits` bits, and weights 8.

    Returns the float graph that it quantized.
    """
    from onnxruntime.quantization.execution_providers import qnn

    _ready_to_quantize(source)
    large, fused = sessions.is_large(source.parent), source.with_name("fused.onnx")
    if qnn.qnn_preprocess_model(source, fused, fuse_layernorm=True, save_as_external_data=large):
        source = fused
    activations = quantization.QuantType.QUInt16 if bits == 16 else quantization.QuantType.QUInt8
    samples, weights = _Samples(calibration, signature), quantization.QuantType.QInt8
    # The NPU takes a normalization's scale only unsigned.
    model, unsigned = graphs.read(source), [{"quant_type": quantization.QuantType.QUInt8, "symmetric": False}]
    scales = {node.input[1] for node in model.graph.node if node.op_type in _NORMALIZATIONS}
    overrides = dict.fromkeys(scales & graphs.constants(model).keys(), unsigned)
    recipe = qnn.get_qnn_qdq_config(
        source, samples, activation_type=activations, weight_type=weights, per_channel=True, init_overrides=overrides
    )
    recipe.use_external_data_format |= large
    quantization.quantize(source, destination, recipe)
    _require_mostly_integers(graphs.read(destination), "16a8w" if bits == 16 else "int8")
    return source


def converted_share(model: onnx.ModelProto) -> float:
    """Returns the share of the weights that are 8-bit or fp16. Without weights, it is 1 if any operator uses those."""
    sizes: collections.Counter[int] = collections.Counter()
    for tensor in graphs.constants(model).values():
        sizes[tensor.data_type] += math.prod(tensor.dims) if len(tensor.dims) > 1 else 0
    quantized = sum(sizes[kind] for kind in _REDUCED_TYPES)
    if total := quantized + sizes[onnx.TensorProto.FLOAT]:
        return quantized / total
    halves = any(value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16 for value in model.graph.value_info)
    return float(halves or any(node.op_type == "QuantizeLinear" for node in graphs.nodes(model)))


def _require_mostly_integers(model: onnx.ModelProto, precision: str) -> None:
    constants, writers, quantized = graphs.constants(model), editing.writers(graphs.nodes(model)), 0
    left: collections.Counter[str] = collections.Counter()
    layers = {name: node.op_type for node in graphs.nodes(model) if node.op_type in _MULTIPLYING for name in node.input}
    for name, layer in layers.items():
        stored = name
        while stored in writers and writers[stored].op_type in ("QuantizeLinear", "DequantizeLinear"):
            stored = writers[stored].input[0]
        if stored in constants and len(constants[stored].dims) > 1:
            if stored != name:
                quantized += math.prod(constants[stored].dims)
            else:
                left[layer] += math.prod(constants[stored].dims)
    precisions.require_mostly_converted(precision, quantized, left)


def _ready_to_quantize(source: Path) -> onnx.ModelProto:
    """Rewrites the file into a form that the quantizer accepts, and returns the model."""
    if graphs.needs_extensions(graphs.read(source)):
        cause = "ONNX Runtime cannot calibrate a model that uses onnxruntime-extensions, such as its image codecs."
        raise problem("precision-unsupported", "request", cause, "Use fp16, or upload the network without those steps.")
    widening.widen(source)
    _flatten_biases(model := graphs.read(source))
    source.write_bytes(model.SerializeToString())
    return model


def _flatten_biases(model: onnx.ModelProto) -> None:
    """Flattens each Gemm bias that folding left as a one-row matrix, on which the per-channel quantizer fails."""
    uses = collections.Counter(name for node in graphs.nodes(model) for name in node.input)
    biases = {node.input[2] for node in model.graph.node if node.op_type == "Gemm" and len(node.input) > 2}
    for tensor in model.graph.initializer:
        if tensor.name in biases and uses[tensor.name] == 1 and len(tensor.dims) == 2 and tensor.dims[0] == 1:
            del tensor.dims[0]
            for value in model.graph.value_info:
                if value.name == tensor.name:
                    value.type.tensor_type.ClearField("shape")
