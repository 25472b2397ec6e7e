"""What `up` must have to itself: its home and its port."""

import contextlib
import errno
import socket

from edgeweb.core import home, processes
from edgeweb.core.findings import problem

HOST = "127.0.0.1"


def home_lock() -> contextlib.AbstractContextManager[None]:
    folder, running = home.prepare(), home.LocalServer.load()
    address = f", at {running.url}" if running and running.url else ""
    taken = problem(
        "already-running",
        "setup",
        f"Another `edgeweb up` is already running on {folder}{address}.",
        "Use that one (`edgeweb sign-in` prints a link), stop it, or set EDGEWEB_HOME to another folder.",
    )
    return processes.sole_use(folder / "up.lock", taken)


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
