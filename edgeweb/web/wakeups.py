"""Lets a request thread wake the streams of this process. Streams also poll, which covers other processes."""

import asyncio
import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterator

from django.db import transaction

_lock = threading.Lock()
_listeners: defaultdict[str, set["Listener"]] = defaultdict(set)


class Listener:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._event = asyncio.Event()

    def wake(self) -> None:
        self._loop.call_soon_threadsafe(self._event.set)

    async def wait(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._event.wait(), seconds)
        self._event.clear()


@contextlib.contextmanager
def listening(topic: str) -> Iterator[Listener]:
    listener = Listener()
    with _lock:
        _listeners[topic].add(listener)
    try:
        yield listener
    finally:
        with _lock:
            _listeners[topic].discard(listener)
            if not _listeners[topic]:
                del _listeners[topic]


def announce(topic: str) -> None:
    """Wakes the topic's listeners once the current transaction, if any, has committed."""

    def wake() -> None:
        with _lock:
            for listener in _listeners.get(topic, ()):
                listener.wake()

    transaction.on_commit(wake)
