"""adb's file transfer.

adbutils has one too, but it cannot be cancelled, drops the reason for a refusal, and takes a missing file for a
folder.
"""

import os
import stat
import struct
import time
from pathlib import Path

from workers.devices.adb.connection import Connection
from workers.devices.base import LinkLost, TransferRefused

_CHUNK_BYTES = 65_536  # The most that the protocol allows.
_HEADER = struct.Struct("<4sI")
_STAT_REPLY = struct.Struct("<4sIII")


def mode_of(connection: Connection, path: str) -> int:
    """Returns the file mode of a path on the device, or zero if nothing is there. Links are not followed."""
    _send(connection, b"STAT", os.fsencode(path))
    _, mode, _, _ = _STAT_REPLY.unpack(connection.read(_STAT_REPLY.size))
    return int(mode)


def push(connection: Connection, source: Path, path: str) -> None:
    _send(connection, b"SEND", os.fsencode(f"{path},{stat.S_IFREG | 0o644}"))
    with source.open("rb") as file:
        try:
            # Before the end, adbd speaks only to refuse.
            while not connection.has_data() and (chunk := file.read(_CHUNK_BYTES)):
                _send(connection, b"DATA", chunk)
            connection.send(_HEADER.pack(b"DONE", int(time.time())))
        except LinkLost:
            # An old adbd hangs up as soon as it has refused, and its reason is still there to be read.
            if not connection.has_data():
                raise
    _expect(connection, b"OKAY")


def pull(connection: Connection, path: str, destination: Path) -> bool:
    if not stat.S_ISREG(mode_of(connection, path)):
        return False
    _send(connection, b"RECV", os.fsencode(path))
    with destination.open("wb") as file:
        while (reply := _expect(connection, b"DATA", b"DONE"))[0] == b"DATA":
            file.write(connection.read(reply[1]))
    return True


def _send(connection: Connection, kind: bytes, data: bytes) -> None:
    connection.send(_HEADER.pack(kind, len(data)) + data)


def _expect(connection: Connection, *kinds: bytes) -> tuple[bytes, int]:
    kind, size = _HEADER.unpack(connection.read(_HEADER.size))
    if kind not in (*kinds, b"FAIL") or (kind in (b"DATA", b"FAIL") and size > _CHUNK_BYTES):
        raise LinkLost("the device broke the file transfer protocol")
    if kind == b"FAIL":
        raise TransferRefused(connection.read(size).decode(errors="replace"))
    return kind, size
