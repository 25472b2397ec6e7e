"""What `up` must have to itself: its home and its port."""

import contextlib
import errno
import fcntl
import socket
from collections.abc import Iterator

from edgeweb.core import home
from edgeweb.core.findings import problem

HOST = "127.0.0.1"


@contextlib.contextmanager
def home_lock() -> Iterator[None]:
    folder = home.prepare()
    try:
        lock = (folder / "up.lock").open("a")
    except OSError as error:
        raise problem(
            "home-unusable",
            "setup",
            f"edgeweb cannot write to its folder {folder}: {error.strerror}.",
            "Set EDGEWEB_HOME to a folder that you can write to.",
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            running = home.LocalServer.load()
            address = f", at {running.url}" if running and running.url else ""
            raise problem(
                "already-running",
                "setup",
                f"Another `edgeweb up` is already running on {folder}{address}.",
                "Use that one (`edgeweb sign-in` prints a link), stop it, or set EDGEWEB_HOME to another folder.",
            ) from None
        yield


def listen(port: int) -> socket.socket:
    """`up` keeps this socket open, so requests wait while the server restarts instead of failing."""
    try:
        return socket.create_server((HOST, port), backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise problem(
                "port-in-use",
                "setup",
                f"Port {port} is already in use.",
                "Stop the program that listens there, or choose another port with --port (0 picks a free one).",
            ) from error
        raise problem(
            "port-unusable",
            "setup",
            f"edgeweb cannot listen on port {port}: {error.strerror}.",
            "Choose a port above 1023 with --port.",
        ) from error
