"""What a server must have to itself: its home and its port."""

import contextlib
import errno
import os
import socket
from collections.abc import Iterator

from edgeweb.common import home, processes
from edgeweb.common.findings import problem
from edgeweb.launch.sharing import is_every_interface

HOST = "127.0.0.1"


def home_lock() -> contextlib.AbstractContextManager[None]:
    folder, running = home.prepare(), home.LocalServer.load()
    address = f", at {running.url}" if running and running.url else ""
    taken = problem(
        "already-running",
        "setup",
        f"Another edgeweb is already running on {folder}{address}.",
        "Use that one (`edgeweb sign-in` prints a link), stop it, or set EDGEWEB_HOME to another folder.",
    )
    return processes.sole_use(folder / "up.lock", taken)


@contextlib.contextmanager
def listening(address: str, port: int) -> Iterator[list[socket.socket]]:
    """Listens on the address, and also on loopback for this machine's commands and worker.

    The caller keeps the sockets open, so requests wait while the server restarts instead of failing.
    """
    with _listen(address, port) as listener:
        if address == HOST or is_every_interface(address):
            yield [listener]
        else:
            with _listen(HOST, listener.getsockname()[1]) as local:
                yield [listener, local]


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family, backlog=1024, dualstack_ipv6=address == "::")
    except (OSError, ValueError) as error:
        code = error.errno if isinstance(error, OSError) else errno.EAFNOSUPPORT
        if code == errno.EADDRINUSE:
            raise problem(
                "port-in-use",
                "setup",
                f"Port {port} is already in use.",
                "Stop the program that listens there, or choose another port with --port (0 picks a free one).",
            ) from error
        if code in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
            cause = f"This machine does not have the address {address}."
            raise problem("address-unusable", "setup", cause, "Name one that `ip address` lists.") from error
        raise problem(
            "port-unusable",
            "setup",
            f"edgeweb cannot listen on port {port}: {os.strerror(code or 0)}.",
            "Choose a port above 1023 with --port.",
        ) from error
