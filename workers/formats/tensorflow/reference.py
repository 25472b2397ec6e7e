"""A sandboxed program that runs a Keras model or a SavedModel in its own framework."""

import numpy as np
import tensorflow as tf

from workers.formats.tensorflow import loading
from workers.frameworks.messages import Model, Reference, ReferenceOrder
from workers.frameworks.tensors import Array, Sample
from workers.samples import reference


class _Session:
    def __init__(self, model: Model) -> None:
        self._loaded = loading.load(model)
        self.runtime = self._loaded.runtime
        self._method = self._loaded.method(model.method)
        # A stateful RNN keeps its state in variables, which only a traced graph lists in full.
        variables = self._method.traced(self._method.signature)[0].get_concrete_function().variables
        self._saved = [(variable, variable.numpy()) for variable in variables if not variable.trainable]

    def run(self, inputs: Sample) -> dict[str, Array]:
        for variable, value in self._saved:
            variable.assign(value)
        outputs = self._method.call(*map(tf.constant, inputs))
        return {
            spec.name: np.array(output) for spec, output in zip(self._method.signature.outputs, outputs, strict=True)
        }


def run(order: ReferenceOrder) -> Reference:
    return reference.run(_Session(order.model), order)
