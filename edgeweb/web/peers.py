"""Lets the web processes of one `edgeweb serve` wake each other. Each also polls, so a lost message only costs time.

Every process has a datagram socket. `serve` makes them, and passes each process its own and a way to the others'.
"""

import contextlib
import socket
import threading
from collections.abc import Callable, Sequence

_outboxes: list[socket.socket] = []
_subscribers: list[Callable[[str], None]] = []


def join(inbox: int, outboxes: Sequence[int]) -> None:
    _outboxes.extend(socket.socket(fileno=each) for each in outboxes)
    threading.Thread(target=_listen, args=[socket.socket(fileno=inbox)], name="peers", daemon=True).start()


def publish(topic: str) -> None:
    for outbox in _outboxes:
        # The socket of a process that is being restarted fills up.
        with contextlib.suppress(OSError):
            outbox.send(topic.encode(), socket.MSG_DONTWAIT)


def subscribe(subscriber: Callable[[str], None]) -> None:
    _subscribers.append(subscriber)


def _listen(inbox: socket.socket) -> None:
    while True:
        topic = inbox.recv(1024).decode()
        for subscriber in _subscribers:
            subscriber(topic)
