"""Lets a request thread wake the streams of every web process. Streams also poll, which covers any other writer."""

import asyncio
import contextlib
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterator
from typing import Any, TypeVar, cast

from django.db import transaction

from edgeweb.web import peers

Value = TypeVar("Value")
_Reads = dict[Hashable, asyncio.Future[Any]]

_lock = threading.Lock()
_listeners: defaultdict[str, set["Listener"]] = defaultdict(set)


class Listener:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._event = asyncio.Event()
        self._reads: _Reads = {}

    def wake(self, reads: _Reads) -> None:
        def wake_in_loop() -> None:
            self._reads = reads
            self._event.set()

        self._loop.call_soon_threadsafe(wake_in_loop)

    async def wait(self, seconds: float) -> None:
        try:
            await asyncio.wait_for(self._event.wait(), seconds)
        except TimeoutError:
            self._reads = {}
        self._event.clear()

    async def read_once(self, key: Hashable, read: Callable[[], Awaitable[Value]]) -> Value:
        """Calls `read` once for all the listeners that one announcement woke, so that many viewers cost little more."""
        reads, self._reads = self._reads, {}
        if (self._loop, key) not in reads:
            reads[self._loop, key] = asyncio.ensure_future(read())
        # The viewer who began it may leave.
        return cast(Value, await asyncio.shield(reads[self._loop, key]))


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
        wake_here(topic)
        peers.publish(topic)

    transaction.on_commit(wake)


def wake_here(topic: str) -> None:
    with _lock:
        reads: _Reads = {}
        for listener in _listeners.get(topic, ()):
            listener.wake(reads)
