"""Run by a toolkit's Python. Saves models in the current folder, each with NAME.inputs.npz and NAME.outputs.npz."""

import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

generator = np.random.default_rng(0)


def random(*shape):
    return generator.random(shape, np.float32)


def record(name, inputs, outputs):
    for side, tensors in (("inputs", inputs), ("outputs", outputs)):
        np.savez(f"{name}.{side}.npz", **{key: np.asarray(tensor) for key, tensor in tensors.items()})


def two_by_two(library):
    """Its inputs and outputs are not in alphabetical order, which converters sort them into."""
    layers = library.layers
    image, bias = library.Input((8, 10, 3), name="photo"), library.Input((4,), name="bias")
    features = layers.BatchNormalization()(layers.DepthwiseConv2D(3)(layers.Conv2D(4, 3, activation="gelu")(image)))
    features = layers.Add(name="features")([layers.GlobalAveragePooling2D()(features), bias])
    return library.Model([image, bias], [layers.Dense(5, name="scores")(layers.Dropout(0.5)(features)), features])


def to_tflite(converter, name):
    Path(name).write_bytes(converter.convert())


for library, name, extension in ((keras, "keras3", "keras"), (tf_keras, "keras2", "h5")):
    library.utils.set_random_seed(0)
    model, inputs = two_by_two(library), {"photo": random(1, 8, 10, 3), "bias": random(1, 4)}
    model.save(f"{name}.{extension}")
    record(name, inputs, dict(zip(["scores", "features"], model(list(inputs.values())), strict=True)))
model.save_weights("weights.h5")

ids = generator.integers(0, 9, (1, 6), np.int32)
layers = [keras.layers.Embedding(9, 4), keras.layers.LSTM(3), keras.layers.Dense(2, name="mood")]
recurrent = keras.Sequential([keras.Input((None,), dtype="int32", name="ids"), *layers])
recurrent.save("recurrent.h5")
record("recurrent", {"ids": ids}, {"mood": recurrent(ids)})


keras.mixed_precision.set_global_policy("mixed_float16")
halved = keras.layers.Lambda(lambda x: tf.math.scalar_mul(0.5, x), output_shape=(3,))
keras.Sequential([keras.Input((4,)), keras.layers.Dense(3), halved]).save("mixed_with_lambda.keras")
keras.mixed_precision.set_global_policy("float32")


class Sharpen(keras.layers.Layer):
    def call(self, x):
        return x * 2


keras.Sequential([keras.Input((4,)), Sharpen()]).save("custom_layer.keras")


class Service(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(random(4, 3))

    @tf.function(input_signature=[tf.TensorSpec([None, 4], name="rows")])
    def project(self, rows):
        return {"projected": rows @ self.weights}

    @tf.function(input_signature=[tf.TensorSpec([1, 4], name="row"), tf.TensorSpec([1, 3], name="memory")])
    def step(self, row, memory):
        following = tf.tanh(row @ self.weights - memory)
        return {"level": tf.reduce_sum(following, 1), "next": following}


service = Service()
tf.saved_model.save(service, "service", {"serving_default": service.project, "step": service.step})
shutil.make_archive("service", "zip", ".", "service")
to_tflite(tf.lite.TFLiteConverter.from_saved_model("service"), "service.tflite")
record("service", {"rows": (rows := random(5, 4))}, service.project(rows))

rows, steps = random(6, 1, 4), [{"next": np.zeros((1, 3), np.float32)}]
for row in rows:
    steps.append(service.step(row, steps[-1]["next"]))
places = tf.lite.Interpreter("service.tflite").get_signature_runner("step").get_output_details()
graph_order = sorted(places, key=lambda key: places[key]["index"])
record("service.step", {"row": rows}, {key: [step[key] for step in steps[1:]] for key in graph_order})


@tf.function(input_signature=[tf.TensorSpec([1000], name="values")])
def positives(values):
    return {"positive": tf.boolean_mask(values, values > 0), "where": tf.where(values > 0)}


to_tflite(
    tf.lite.TFLiteConverter.from_concrete_functions([positives.get_concrete_function()], service), "positives.tflite"
)

weights = dict(np.load("cnn.weights.npz"))


@tf.function(input_signature=[tf.TensorSpec([None, 3, 16, 16], name="image")])
def cnn(image):
    """The same function as `small_cnn` in tests/support/models.py."""
    convolved = tf.nn.conv2d(tf.transpose(image, [0, 2, 3, 1]), weights["kernel"].transpose(2, 3, 1, 0), 1, "SAME")
    pooled = tf.transpose(tf.nn.max_pool2d(tf.nn.relu(convolved), 4, 4, "VALID"), [0, 3, 1, 2])
    return {"scores": tf.reshape(pooled, [-1, 128]) @ weights["dense"] + weights["bias"]}


to_tflite(tf.lite.TFLiteConverter.from_concrete_functions([cnn.get_concrete_function()], service), "cnn.tflite")


for name, samples in {"dynamic_range": None, "int8_inside": lambda: ([random(1, 3, 16, 16)] for _ in range(8))}.items():
    quantizer = tf.lite.TFLiteConverter.from_concrete_functions([cnn.get_concrete_function()], service)
    quantizer.optimizations, quantizer.representative_dataset = [tf.lite.Optimize.DEFAULT], samples
    to_tflite(quantizer, f"{name}.tflite")
