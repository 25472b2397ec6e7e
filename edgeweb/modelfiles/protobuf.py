"""Walks a protobuf's fields in place, so that a file of any size can be looked into without a framework."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

VARINT, BYTES = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


@dataclass(frozen=True)
class Field:
    number: int
    wire_type: int
    content: range  # Its place in the file, which a truncated file does not reach.


def fields(file: BinaryIO, message: range) -> Iterator[Field]:
    """Yields a message's fields, up to the first invalid one. The caller may seek in the file between two."""
    position = message.start
    while position < message.stop:
        file.seek(position)
        key = _read_varint(file)
        if not key:
            return
        if key & 7 in _FIXED_BYTES:
            length = _FIXED_BYTES[key & 7]
        elif key & 7 in (VARINT, BYTES) and (value := _read_varint(file)) is not None:
            length = value if key & 7 == BYTES else 0
        else:
            return
        content = range(file.tell(), file.tell() + length)
        position = content.stop
        yield Field(key >> 3, key & 7, content)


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
