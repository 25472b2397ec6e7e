"""Run by the tensorflow toolkit's Python. Saves models with hidden state, each with steps and their true outputs."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

ROWS = np.random.default_rng(0).normal(size=(12, 1, 2, 8)).astype(np.float32)
SPEC = tf.TensorSpec(ROWS.shape[1:], name="x")


def record(name, call):
    np.savez(f"{name}.inputs.npz", x=ROWS)
    np.savez(f"{name}.outputs.npz", y=[np.array(call(tf.constant(row))) for row in ROWS])


class Averaging(tf.Module):
    """Starts from values other than zero, in a variable that counts as trainable, and reads before it writes."""

    def __init__(self):
        self.weights = tf.Variable(tf.random.normal((8, 8), seed=1))
        self.level, self.count = tf.Variable(tf.ones((2, 8)), name="level"), tf.Variable(2, name="count")

    @tf.function(input_signature=[SPEC])
    def __call__(self, x):
        before = self.level.read_value()
        self.level.assign(0.5 * before + x[0] @ self.weights)
        self.count.assign_add(1)
        return {"y": self.level - before / tf.cast(self.count, tf.float32)}


class Gated(tf.Module):
    """Assigns in a branch."""

    def __init__(self):
        self.total = tf.Variable(tf.ones(SPEC.shape), name="total")

    @tf.function(input_signature=[SPEC])
    def __call__(self, x):
        if tf.reduce_sum(x) > 0:
            self.total.assign(self.total + x)
        return {"y": self.total + x}


for name, module in (("averaging", Averaging()), ("gated", Gated())):
    tf.saved_model.save(module, name, signatures=module.__call__)
    record(name, lambda row, module=module: module(row)["y"])
Path("averaging.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model("averaging").convert())

for name, library, layer in (("lstm.keras", keras, "LSTM"), ("gru.h5", tf_keras, "GRU")):
    library.utils.set_random_seed(0)
    x = library.Input(batch_shape=ROWS.shape[1:], name="x")
    network = library.Model(x, library.layers.Dense(5, name="y")(getattr(library.layers, layer)(6, stateful=True)(x)))
    network.save(name)
    record(Path(name).stem, network)
