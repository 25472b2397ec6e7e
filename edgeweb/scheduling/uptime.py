import time
from collections.abc import Callable


class Uptime:
    """How long the scheduler has run without a break.

    A database that hangs, or a machine that sleeps, raises no error. It shows only as a gap between two readings, and
    the sleep only on the wall clock.
    """

    def __init__(self, longest_gap: float, clock: Callable[[], float] = time.time) -> None:
        self._longest_gap, self._clock = longest_gap, clock
        self.restart()

    def restart(self) -> None:
        self._since = self._read_at = self._clock()

    def seconds(self) -> float:
        now = self._clock()
        if not 0 <= now - self._read_at <= self._longest_gap:
            self._since = now
        self._read_at = now
        return now - self._since
