"""Forwards a port between this machine's loopback and the same port on a device."""

import contextlib
from collections.abc import Iterator
from typing import Literal

from workers.devices.adb.connection import connect
from workers.devices.adb.link import AdbLink, short_deadline
from workers.devices.base import LinkLost
from workers.host.context import Context


@contextlib.contextmanager
def joined(link: AdbLink, port: int, listener: Literal["host", "device"]) -> Iterator[None]:
    """Forwards the port while the block runs, and fails if it is forwarded already.

    `listener` is the side that clients connect to.
    """
    service = "host" if listener == "host" else "reverse"
    _ask(link, f"{service}:forward:norebind:tcp:{port};tcp:{port}")
    try:
        yield
    finally:
        # A device that is gone has taken its ports with it.
        with contextlib.suppress(LinkLost):
            _ask(link, f"{service}:killforward:tcp:{port}")


def _ask(link: AdbLink, service: str) -> None:
    with connect(link.server, short_deadline(Context())) as connection:
        connection.request(link.selector)
        connection.request(service)
        # The first answer says only that the request arrived.
        if connection.read(4) != b"OKAY":
            raise LinkLost(f"adb refuses {service}: {connection.read_text()}")
