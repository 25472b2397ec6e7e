"""Small ONNX models, made for the tests."""

import numpy as np
import onnx
from onnx import numpy_helper, parser


def from_text(path, graph, opset=17, **weights):
    """Saves a model written in ONNX's text syntax, with `weights` as its initializers."""
    imports = f'"" : {opset}' if isinstance(opset, int) else opset
    model = parser.parse_model(f"<ir_version: 8, opset_import: [{imports}]> {graph}")
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items())
    onnx.save(model, path)
    return path


def random_weights(seed, **shapes):
    generator = np.random.default_rng(seed)
    return {name: generator.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}


def small_cnn(path, seed=0):
    """Takes `image` (batch×3×16×16) and gives `scores` (batch×10). Another seed gives other bytes."""
    graph = """cnn (float[batch,3,16,16] image) => (float[batch,10] scores) {
        convolved = Conv <pads = [1, 1, 1, 1]> (image, kernel)
        active = Relu (convolved)
        pooled = MaxPool <kernel_shape = [4, 4], strides = [4, 4]> (active)
        flat = Flatten (pooled)
        scores = Gemm (flat, dense, bias)
    }"""
    return from_text(path, graph, **random_weights(seed, kernel=(8, 3, 3, 3), dense=(128, 10), bias=(10,)))


def with_external_data(source, location="weights.bin"):
    """The model's bytes and its weights' bytes, with the model naming `location` for them."""
    model, weights = onnx.load(source), b""
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, location, len(weights), len(tensor.raw_data))
        weights += tensor.raw_data
        tensor.ClearField("raw_data")
    return model.SerializeToString(), weights
