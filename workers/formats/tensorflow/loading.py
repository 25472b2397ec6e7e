"""Opens a Keras model or a SavedModel as functions from a flat list of tensors to another."""

import builtins
import json
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorflow as tf
from tensorflow.python.util import nest

from edgeweb.common.findings import problem
from edgeweb.modelfiles import formats
from edgeweb.modelfiles.signatures import Signature, TensorSpec
from workers.exchange.messages import Model, Ports
from workers.exchange.tensors import DTYPES
from workers.frameworks import naming

_DEFAULT_SIGNATURE = "serving_default"
_UNKNOWN_OBJECT = re.compile(r"(?:Unknown [\w ]+:|Could not locate (?:class|function)) '?([\w.>]+)")
_UNKNOWN_OPERATION = re.compile(r"Op type not registered '(\w+)'")


@dataclass(frozen=True)
class Method:
    signature: Signature
    call: Callable[..., list[Any]]

    def traced(self, signature: Signature) -> tuple[Any, list[Any]]:
        """A tf.function for the shapes that really occur, with numbered ports, and its input signature."""
        ports = Ports.numbered(signature)
        specs = [_tf_spec(spec, name) for spec, name in zip(signature.inputs, ports.inputs, strict=True)]
        function = tf.function(
            lambda *inputs: dict(zip(ports.outputs, self.call(*inputs), strict=True)),
            input_signature=specs,
            autograph=False,
        )
        return function, specs


@dataclass(frozen=True)
class Loaded:
    description: str
    runtime: str
    methods: list[Method]  # The default one first.
    source: Any  # Owns the variables.

    def method(self, name: str) -> Method:
        return next(method for method in self.methods if name in ("", method.signature.method))


def load(model: Model) -> Loaded:
    return _load_keras(model.path) if model.format == "keras" else _load_saved_model(model.folder)


def _load_keras(path: Path) -> Loaded:
    written_by = _keras_version(path)
    # Keras 3 rejects arguments that Keras 2 wrote, so each reads its own files.
    if written_by.startswith(("1.", "2.")):
        import tf_keras as keras
    else:
        import keras
    # A Lambda layer is saved without the modules that it names.
    vars(builtins).update(tf=tf, np=np, keras=keras, K=keras.backend)
    try:
        # Lambda layers are code, which is what the sandbox is for.
        network = keras.models.load_model(str(path), compile=False, safe_mode=False)
    except (ValueError, TypeError) as error:
        if unknown := _UNKNOWN_OBJECT.findall(str(error)):
            fix = (
                "Save it as a SavedModel with model.export(folder), which needs none of your Python code, and zip that."
            )
            raise formats.custom_operators(unknown, "Keras", fix) from error
        raise
    if not getattr(network, "inputs", None):
        fix = "Begin it with keras.Input(shape), or call it once, and save it again."
        raise problem("model-not-built", "model", "The Keras model does not say what its inputs are.", fix)

    was_mixed = _compute_in_float32(network)

    # Sequential has the public attributes only as lists; the others keep the user's dicts.
    input_tree, output_tree = (_tree(network, side) for side in ("input", "output"))
    input_names = _keras_names(input_tree, [tensor.name.split(":")[0] for tensor in tf.nest.flatten(input_tree)])
    layer_names = getattr(network, "output_names", None) or [network.layers[-1].name] * len(network.outputs)
    output_names = naming.output_names(([name] for name in _keras_names(output_tree, layer_names)), input_names)
    signature = Signature(
        inputs=list(map(_spec, input_names, tf.nest.flatten(input_tree))),
        outputs=list(map(_spec, output_names, tf.nest.flatten(output_tree))),
    )
    for spec in signature.outputs:
        spec.dtype = "float32" if was_mixed and spec.dtype == "float16" else spec.dtype

    def call(*inputs: Any) -> list[Any]:
        return list(tf.nest.flatten(network(tf.nest.pack_sequence_as(input_tree, list(inputs)), training=False)))

    description = f"Keras {written_by[:20]}" + (", trained in mixed precision and run in float32" if was_mixed else "")
    return Loaded(description, f"Keras {keras.__version__}", [Method(signature, call)], network)


def _compute_in_float32(network: Any) -> bool:
    """Switches mixed-precision layers to float32, and returns whether there were any.

    Mixed precision is a way to train on a GPU: the weights are float32, and TFLite has no kernels for it.
    """
    mixed = [layer for layer in network._flatten_layers() if layer.dtype_policy.name.startswith("mixed_")]
    for layer in mixed:
        if hasattr(layer, "_set_dtype_policy"):
            layer._set_dtype_policy("float32")
        else:
            layer.dtype_policy = "float32"
    return bool(mixed)


def _keras_version(path: Path) -> str:
    if path.suffix == ".keras":
        with zipfile.ZipFile(path) as archive:
            return str(json.loads(archive.read("metadata.json"))["keras_version"])
    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            if {"layers", "vars"} & set(file) or "layer_names" in file.attrs:
                fix = 'Load it into its model, and save the whole with model.save("model.keras").'
                raise formats.weights_only("The file", "from Keras's save_weights", fix)
            raise formats.not_a_model("The file", "HDF5 data")
        version = file.attrs.get("keras_version", "2.0")
        return version.decode() if isinstance(version, bytes) else str(version)


def _tree(network: Any, side: str) -> Any:
    for attribute in (f"_nested_{side}s", f"_{side}s_struct"):
        if (tree := getattr(network, attribute, None)) is not None:
            return tree
    tensors = list(getattr(network, f"{side}s"))
    return tensors[0] if len(tensors) == 1 else tensors


def _keras_names(tree: Any, layer_names: Sequence[str]) -> list[str]:
    """Returns the tensors' names: the keys if they are in a dict, and otherwise their layers' names."""
    paths = list(nest.yield_flat_paths(tree))
    keyed = any(isinstance(key, str) for path in paths for key in path)
    return [naming.dotted(path) for path in paths] if keyed else list(layer_names)


def _load_saved_model(folder: Path) -> Loaded:
    try:
        loaded = tf.saved_model.load(str(folder))
    except Exception as error:
        if unknown := _UNKNOWN_OPERATION.findall(str(error)):
            raise formats.custom_operators(unknown, "TensorFlow") from error
        if not (folder / "variables" / "variables.index").exists():
            cause = "The SavedModel came without variables/variables.index, which lists its weights."
            raise problem("savedmodel-incomplete", "model", cause, "Zip the whole folder, and upload that.") from error
        raise
    keys = sorted(loaded.signatures, key=lambda key: (key != _DEFAULT_SIGNATURE, key))
    if not keys:
        fix = "Pass signatures= to tf.saved_model.save, or use model.export(folder) in Keras."
        raise problem("no-signature", "model", "The SavedModel has no signature to call.", fix)
    methods = [_signature_method(key, loaded.signatures[key]) for key in keys]
    return Loaded("TensorFlow SavedModel", f"TensorFlow {tf.__version__}", methods, loaded)


def _signature_method(key: str, function: Any) -> Method:
    # A signature keeps its order only in its graph's placeholders.
    declared = function.structured_input_signature[1]
    inputs = {name: declared[name] for name in function._arg_keywords}
    outputs = dict(sorted(function.structured_outputs.items()))
    output_names = naming.output_names(([name] for name in outputs), inputs)
    signature = Signature(
        method=key,
        inputs=list(map(_spec, inputs, inputs.values())),
        outputs=list(map(_spec, output_names, outputs.values())),
    )

    def call(*tensors: Any) -> list[Any]:
        answer = function(**dict(zip(inputs, tensors, strict=True)))
        return [answer[name] for name in outputs]

    return Method(signature, call)


def _spec(name: str, tensor: Any) -> TensorSpec:
    dtype, shape = tf.as_dtype(tensor.dtype).name, tf.TensorShape(tensor.shape)
    if dtype not in DTYPES:
        raise formats.unsupported_type(name, dtype)
    return TensorSpec(name=name, dtype=dtype, shape=None if shape.rank is None else shape.as_list())


def _tf_spec(spec: TensorSpec, name: str) -> Any:
    return tf.TensorSpec(spec.shape, spec.dtype, name)
