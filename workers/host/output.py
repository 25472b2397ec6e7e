"""Turns a program's raw output into lines."""

import collections
import re
import signal
from collections.abc import Callable
from dataclasses import dataclass

MAX_LINE_BYTES = 16_384
_TAIL_LINES = 40
_LINE_END = re.compile(rb"\r\n|\r(?!\Z)|\n")


@dataclass(frozen=True)
class Finished:
    """How a program ended. As in a shell, a status above 128 means a signal."""

    status: int
    tail: list[str]
    timed_out: bool = False

    @property
    def ending(self) -> str:
        """A log line about how the program ended, worded as the diagnosis rules expect."""
        number = self.status - 128
        how = f" ({signal.strsignal(number)})" if number in signal.valid_signals() else ""
        return f"The program ended with status {self.status}{how}"


class Lines:
    """Passes on each line as it completes, however the bytes were cut, and remembers the last few."""

    def __init__(self, emit: Callable[[str], None]) -> None:
        self._emit = emit
        self._pending = b""
        self._tail: collections.deque[str] = collections.deque(maxlen=_TAIL_LINES)

    def feed(self, data: bytes) -> None:
        *complete, self._pending = _LINE_END.split(self._pending + data)
        for line in complete:
            self._pass_on(line)
        while len(self._pending) > MAX_LINE_BYTES + 1:
            self._pass_on(self._pending[:MAX_LINE_BYTES])
            self._pending = self._pending[MAX_LINE_BYTES:]

    def finish(self, status: int, *, timed_out: bool = False) -> Finished:
        if self._pending:
            self._pass_on(self._pending.removesuffix(b"\r"))
            self._pending = b""
        return Finished(status, list(self._tail), timed_out)

    def _pass_on(self, line: bytes) -> None:
        for start in range(0, max(len(line), 1), MAX_LINE_BYTES):
            text = line[start : start + MAX_LINE_BYTES].decode(errors="replace").replace("\0", "")
            self._tail.append(text)
            self._emit(text)
