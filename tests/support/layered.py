"""Small models with a known faulty or sensitive layer, for the tests of tracing."""

import numpy as np

from tests.support import models

CNN_LAYERS = ["stem", "middle", "late", "joined", "pooled", "flat", "scores"]
_CNN = """cnn (float[1,3,12,12] image) => (float[1,10] scores) {
    stem = Conv <pads = [1, 1, 1, 1]> (image, stem_weights, stem_bias)
    stem_active = Relu (stem)
    middle = Conv <pads = [1, 1, 1, 1]> (stem_active, middle_weights, middle_bias)
    middle_active = Relu (middle)
    late = Conv <pads = [1, 1, 1, 1]> (middle_active, late_weights, late_bias)
    joined = Add (late, stem_active)
    pooled = MaxPool <kernel_shape = [3, 3], strides = [3, 3]> (joined)
    flat = Flatten (pooled)
    scores = Gemm (flat, dense, dense_bias)
}"""
IMAGES = np.random.default_rng(1).normal(size=(12, 1, 3, 12, 12)).astype(np.float32)


def cnn_weights():
    kernels = {"stem_weights": (8, 3, 3, 3), "middle_weights": (8, 8, 3, 3), "late_weights": (8, 8, 3, 3)}
    biases = {"stem_bias": (8,), "middle_bias": (8,), "late_bias": (8,), "dense_bias": (10,)}
    return models.random_weights(0, **kernels, **biases, dense=(128, 10))


def cnn(path):
    """Its nodes have no names."""
    return models.from_text(path, _CNN, **cnn_weights())


def cnn_with_outliers(path, *layers):
    """Gives each of those layers a huge channel that nothing reads, which leaves the others few levels of int8."""
    weights = cnn_weights()
    for layer in layers:
        if layer == "stem":
            weights["dense"][:16] = 0
            weights["stem_bias"][0], weights["middle_weights"][:, 0] = 3000, 0
        else:
            weights["middle_bias"][0], weights["late_weights"][:, 0] = 6000, 0
    return models.from_text(path, _CNN, **weights)


def bias_fault(layer, size=1.0):
    """Returns the bytes of that layer's bias, first unchanged and then with one wrong value."""
    sound = cnn_weights()[f"{layer}_bias"]
    damaged = sound.copy()
    damaged[3] += size
    return sound.tobytes(), damaged.tobytes()


def transformer(path):
    """One block, for `x` of 1×6×16. Its feed-forward layer `down` is given a channel that is huge and unread."""
    graph = """block (float[1,6,16] x) => (float[1,6,16] y) {
        normal = LayerNormalization (x, gain, shift)
        query = MatMul (normal, to_query)
        key = MatMul (normal, to_key)
        turned = Transpose <perm = [0, 2, 1]> (key)
        logits = MatMul (query, turned)
        attention = Softmax (logits)
        mixed = MatMul (attention, normal)
        attended = Add (x, mixed)
        up = MatMul (attended, to_up)
        bent = LeakyRelu (up)
        down = MatMul (bent, to_down)
        y = Add (attended, down)
    }"""
    shapes = {"gain": (16,), "shift": (16,), "to_query": (16, 16), "to_key": (16, 16)}
    weights = models.random_weights(0, **shapes, to_up=(16, 32), to_down=(32, 16))
    weights["to_up"][:, 0], weights["to_down"][0] = 100, 0
    return models.from_text(path, graph, **weights)


TOKENS = np.random.default_rng(2).normal(size=(8, 1, 6, 16)).astype(np.float32)
