"""Tells a model's format from its content, without a framework and without running any of it."""

from pathlib import Path
from typing import BinaryIO

from edgeweb.core.findings import problem

_VARINT, _BYTES = 0, 2
# The wire type of each field of ONNX's ModelProto.
_MODEL_FIELDS = {1: _VARINT, 5: _VARINT, **dict.fromkeys((2, 3, 4, 6, 7, 8, 14, 20, 25, 26), _BYTES)}
_IR_VERSION, _GRAPH = 1, 7
_MAX_FIELDS = 100_000


def sniff(path: Path, name: str) -> str:
    size = path.stat().st_size
    if size == 0:
        raise problem("empty-file", "model", f"{name} is empty.", "Save or download the model again.")
    with path.open("rb") as file:
        fields, end = _walk_model_fields(file, size)
    if not {_IR_VERSION, _GRAPH} <= fields:
        raise problem(
            "not-a-model",
            "model",
            f"{name} is not a model that edgeweb can read.",
            "Upload an ONNX file. From PyTorch, torch.onnx.export writes one.",
        )
    if end > size:
        raise problem(
            "truncated-file",
            "model",
            f"{name} is an ONNX file that is truncated: it has {size:,} of at least {end:,} bytes.",
            "Copy or download the model again.",
        )
    return "onnx"


def _walk_model_fields(file: BinaryIO, size: int) -> tuple[set[int], int]:
    """The top-level protobuf fields that fit a ModelProto, and where the last of them claims to end."""
    fields: set[int] = set()
    position = 0
    for _ in range(_MAX_FIELDS):
        if position >= size:
            break
        file.seek(position)
        key, value = _read_varint(file), _read_varint(file)
        if key is None or value is None or _MODEL_FIELDS.get(key >> 3) != key & 7:
            break
        fields.add(key >> 3)
        position = file.tell() + (value if key & 7 == _BYTES else 0)
    return fields, position


def _read_varint(file: BinaryIO) -> int | None:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    return None
