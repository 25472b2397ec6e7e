"""Runs a script through adbd, old or new.

An old adbd takes only a short command, offers only a terminal, reports no exit status, and ends a stream in the
same way whether the command finished or the device died. So the command is a fixed wrapper, the script follows on
its input, and the output lies between two marks, of which the second carries the status.
"""

import os
import re
import struct
import uuid
from collections.abc import Callable

from workers.devices.adb.connection import Connection
from workers.devices.base import LinkLost

# adbd signals only the top process when a stream closes. The background reader ends the whole group at that
# moment, so a run stops even if the worker was killed or the cable pulled. The wrapper never holds a whole mark,
# because a program may print it, as `ps` does.
_WRAPPER = (
    's=$(while IFS= read -r l && [ "$l" != . ]; do printf "$l"; done); exec 3<&0; '
    "(trap '' HUP; read l <&3; kill -9 -$$) >/dev/null 2>&1 & "
    'm={token}; echo @$m@; exec 2>&1; (eval "$s") </dev/null 3<&-; echo @$m@$?.; wait'
)
# A terminal acts on control characters and cuts lines at 4,096 bytes; printf acts on the others.
_NEEDS_ESCAPE = re.compile(rb"[^ -~]|[%\\]|^[-.]")
_LINE_BYTES = 900
_PACKET_BYTES = 4000
_MAX_PACKET_BYTES = 1 << 20
_STDIN, _STDOUT, _STDERR = 0, 1, 2
_HEADER = struct.Struct("<BI")


def execute(connection: Connection, script: str, output: Callable[[bytes], None], *, shell_v2: bool) -> int:
    token = uuid.uuid4().hex
    connection.request(("shell,v2,raw:" if shell_v2 else "shell:") + _WRAPPER.format(token=token))
    encoded = _encode(script)
    for start in range(0, len(encoded), _PACKET_BYTES):
        piece = encoded[start : start + _PACKET_BYTES]
        connection.send(_HEADER.pack(_STDIN, len(piece)) + piece if shell_v2 else piece)
    reader = MarkedOutput(f"@{token}@".encode(), output)
    while reader.status is None:
        reader.feed(_read_packet(connection) if shell_v2 else connection.recv(65_536))
    return reader.status


class MarkedOutput:
    """Passes on what lies between the marks as soon as it arrives, however the bytes were cut."""

    def __init__(self, mark: bytes, output: Callable[[bytes], None]) -> None:
        self.status: int | None = None
        self._mark = mark
        self._output = output
        self._pending = b""
        self._begun = False

    def feed(self, data: bytes) -> None:
        self._pending += data
        if not self._begun:
            opening = re.search(re.escape(self._mark) + rb"\r*\n", self._pending)
            if not opening:
                self._pending = self._pending[-2 * len(self._mark) :]
                return
            self._begun, self._pending = True, self._pending[opening.end() :]
        end = self._pending.find(self._mark)
        if end < 0:
            end = len(self._pending) - self._partial_mark_length()
        self._output(self._pending[:end])
        self._pending = self._pending[end:]
        if closing := re.match(re.escape(self._mark) + rb"(\d{1,3})\.", self._pending):
            self.status = int(closing[1])

    def _partial_mark_length(self) -> int:
        return next(size for size in reversed(range(len(self._mark))) if self._pending.endswith(self._mark[:size]))


def _encode(script: str) -> bytes:
    raw = os.fsencode(script)
    pieces = (raw[start : start + _LINE_BYTES] for start in range(0, len(raw), _LINE_BYTES))
    return b"".join(_NEEDS_ESCAPE.sub(lambda byte: b"\\%03o" % byte[0][0], piece) + b"\n" for piece in pieces) + b".\n"


def _read_packet(connection: Connection) -> bytes:
    kind, size = _HEADER.unpack(connection.read(_HEADER.size))
    if kind not in (_STDOUT, _STDERR) or size > _MAX_PACKET_BYTES:
        raise LinkLost("the device's shell ended before its command did")
    return connection.read(size)
