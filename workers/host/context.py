"""Defines the context that every step receives: where its log goes, and a signal to stop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import TypeVar

Value = TypeVar("Value")


class Stopped(Exception):
    """The work was cancelled, or is no longer this worker's."""


@dataclass(frozen=True)
class Context:
    log: Callable[[str], None] = lambda line: None
    stop: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.stop.is_set():
            raise Stopped

    def sleep(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise Stopped

    def result_of(self, future: Future[Value]) -> Value:
        while wait([future], 0.1).not_done:
            self.check()
        return future.result()
