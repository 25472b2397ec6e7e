"""Lowers an ONNX model's precision. Its inputs and outputs keep their types."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers import float16

from edgeweb.core.signatures import Signature
from workers.frameworks import tensors
from workers.frameworks.onnx import graphs, sessions
from workers.frameworks.tensors import Array

PER_CHANNEL_OPSET = 13
_WEIGHTED = ["Conv", "ConvTranspose", "Gemm", "MatMul"]
# In a convolutional network these keep the layers between two convolutions in integers. In a transformer they would
# round the attention mask and the residual stream, which ruins it.
_BETWEEN_CONVOLUTIONS = ["Add", "Relu", "Clip", "MaxPool", "AveragePool", "GlobalAveragePool"]
_TRANSFORMER_MARKS = {"LayerNormalization", "Erf", "Gelu", "Attention"}


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, path: Path, signature: Signature) -> None:
        names = [spec.name for spec in signature.inputs]
        self._feeds: Iterator[dict[str, Array]] = (
            {name: np.array(array) for name, array in zip(names, sample, strict=True)}
            for sample in tensors.read(path, len(names))
        )

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def to_fp16(source: Path, destination: Path) -> None:
    large = sessions.is_large(source.parent)
    model = float16.convert_float_to_float16(onnx.load(source), keep_io_types=True, disable_shape_infer=large)
    onnx.save(model, destination, save_as_external_data=large, location=f"{destination.name}.data")


def to_int8(source: Path, destination: Path, calibration: Path, signature: Signature) -> None:
    present = {node.op_type for node in graphs.nodes(graphs.read(source))}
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
