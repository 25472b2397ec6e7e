"""The Python environment of each model framework. Formats and backends share them."""

from pathlib import Path

from workers.host.toolkits.python import PythonToolkit

_HERE = Path(__file__).parent


def _framework(name: str, imports: str) -> PythonToolkit:
    return PythonToolkit(name, (_HERE / "common.txt", _HERE / name / "requirements.txt"), f"import {imports}")


ONNX = _framework("onnx", "onnx, onnxruntime")
