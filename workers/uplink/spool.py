"""A task's log, kept on the worker for as long as the server may ask for it again."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import IO

_IN_MEMORY_BYTES = 1_000_000


class Spool:
    """A log that moves from memory to a file as it grows. What a full disk refuses stays in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._in_file = 0
        self._tail = bytearray()

    def __len__(self) -> int:
        return self._in_file + len(self._tail)

    def append(self, data: bytes) -> None:
        self._tail += data
        if len(self._tail) > _IN_MEMORY_BYTES:
            with contextlib.suppress(OSError):
                self._file = self._file or tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
                written = os.pwrite(self._file.fileno(), self._tail, self._in_file)
                self._in_file += written
                del self._tail[:written]

    def read(self, offset: int, most: int) -> bytes:
        stored = b""
        if self._file and offset < self._in_file:
            stored = os.pread(self._file.fileno(), min(most, self._in_file - offset), offset)
        start = max(offset - self._in_file, 0)
        return stored + self._tail[start : start + most - len(stored)]

    def close(self) -> None:
        if self._file:
            self._file.close()
