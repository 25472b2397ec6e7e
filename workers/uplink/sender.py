from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Sender:
    """Sends artifacts while their task goes on. It has one thread, so a later one replaces an earlier of its name."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "sender")
        self._sent: list[Future[None]] = []

    def start(self, send: Callable[[], None]) -> None:
        self._sent.append(self._thread.submit(send))

    def wait(self) -> None:
        """Returns once all have arrived, or raises the first failure. A stage calls it, to be named in that failure."""
        for sent in self._sent:
            sent.result()

    def close(self) -> None:
        """Lets the rest arrive, so that a task that has failed still delivers what it had."""
        self._thread.shutdown()
