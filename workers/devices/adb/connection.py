"""Connections to an adb server that can be cancelled, and that never start a server."""

import contextlib
import os
import select
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import adbutils

from workers.devices.base import LinkLost

Address = int | Path  # A port on the loopback interface, or a unix socket.
# Called before every wait with the seconds that have passed in silence so far. It raises to end the wait.
WaitCallback = Callable[[float], None]

_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 3
_SEND_BUFFER_BYTES = 4 << 20


class Connection:
    """Every failure of the server, the device or the protocol is a LinkLost."""

    def __init__(self, address: Address, on_wait: WaitCallback) -> None:
        with _as_lost():
            self._socket = _dial(address)
        self._on_wait = on_wait
        self._protocol = _Protocol(self)

    def request(self, service: str) -> None:
        with _as_lost():
            self._protocol.send_command(service)
            self._protocol.check_okay()

    def read_text(self) -> str:
        with _as_lost():
            return str(self._protocol.read_string_block())

    def read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            data += self.recv(size - len(data))
        return bytes(data)

    def recv(self, limit: int) -> bytes:
        self._wait(select.POLLIN)
        with _as_lost():
            data = self._socket.recv(limit)
        if not data:
            raise LinkLost("adb closed the connection")
        return data

    def send(self, data: bytes) -> int:
        unsent = memoryview(data)
        while unsent:
            self._wait(select.POLLOUT)
            with _as_lost():
                unsent = unsent[self._socket.send(unsent) :]
        return len(data)

    def has_data(self) -> bool:
        return self._ready(select.POLLIN, 0)

    def close(self) -> None:
        self._socket.close()

    def _wait(self, event: int) -> None:
        silent_seconds = 0.0
        self._on_wait(silent_seconds)
        while not self._ready(event, _POLL_SECONDS):
            silent_seconds += _POLL_SECONDS
            self._on_wait(silent_seconds)

    def _ready(self, event: int, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._socket, event)
        return bool(poll.poll(seconds * 1000))


class _Protocol(adbutils.AdbConnection):  # type: ignore[misc]
    """adbutils' requests over our socket. Its own constructor would connect, and start a server if that failed."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @property
    def conn(self) -> Connection:
        return self._connection


def connect(address: Address, on_wait: WaitCallback) -> contextlib.closing[Connection]:
    return contextlib.closing(Connection(address, on_wait))


def ask(address: Address, service: str, on_wait: WaitCallback) -> str:
    """Sends a request to the adb server itself, and returns its answer."""
    with connect(address, on_wait) as connection:
        connection.request(service)
        return connection.read_text()


def listens(address: Address) -> bool:
    try:
        _dial(address).close()
    except OSError:
        return False
    return True


@contextlib.contextmanager
def short_path(path: Path) -> Iterator[str]:
    """Yields a name for a unix socket that fits the limit of 108 bytes, however deep its folder lies."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def _dial(address: Address) -> socket.socket:
    with contextlib.ExitStack() as on_failure:
        dialled = on_failure.enter_context(
            socket.socket(socket.AF_INET if isinstance(address, int) else socket.AF_UNIX)
        )
        dialled.settimeout(_CONNECT_SECONDS)
        if isinstance(address, int):
            dialled.connect(("127.0.0.1", address))
            dialled.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            # adb forwards what one read brings, and then waits for the device. TCP grows its buffer by itself.
            dialled.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
            with short_path(address) as name:
                dialled.connect(name)
        dialled.setblocking(False)
        on_failure.pop_all()
    return dialled


@contextlib.contextmanager
def _as_lost() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, adbutils.AdbError) as error:
        raise LinkLost(f"adb: {error}") from error
