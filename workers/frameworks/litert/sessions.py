"""LiteRT's interpreter on the worker."""

from importlib.metadata import version
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

from workers.frameworks.litert import flatbuffer
from workers.frameworks.tensors import Array, Sample

VERSION = version("ai-edge-litert")


class Session:
    # Its kernel sets round int8 differently, so a reference names the one that it used.
    runtime = f"LiteRT {VERSION} with XNNPACK"

    def __init__(self, path: Path, method: str) -> None:
        model = flatbuffer.read(path)
        self._path = path
        self._method = flatbuffer.method(model, method)
        self._has_hidden_state = flatbuffer.has_hidden_state(model)
        self._interpreter = self._open()

    def run(self, inputs: Sample) -> dict[str, Array]:
        interpreter = self._open() if self._has_hidden_state else self._interpreter
        method = self._method
        if method.key:
            outputs = interpreter.get_signature_runner(method.key)(**dict(zip(method.inputs, inputs, strict=True)))
            return {name: outputs[name] for name in method.outputs}
        for index, array in zip(method.inputs.values(), inputs, strict=True):
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for index, array in zip(method.inputs.values(), inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in method.outputs.items()}

    def _open(self) -> Interpreter:
        return Interpreter(model_path=str(self._path))
