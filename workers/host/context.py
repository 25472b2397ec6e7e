"""What every step of a worker is handed: where its log goes, and whether to carry on."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field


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
