"""Forwards ports between this machine's loopback and a board's, until the connection ends."""

import ipaddress

from edgeweb.common.findings import problem
from workers.devices.base import LinkLost
from workers.devices.ssh.link import SshLink
from workers.host.context import Context

# Where a board's own server listens. Its port must be the same on both sides, and so a board that shares this
# machine's network, as a container may, needs an address apart.
SERVER_HOST = "127.0.0.2"

_LISTENING = "0A"
_ASK_SECONDS = 30


def to_board(link: SshLink, port: int) -> None:
    link.connection.forward("-L", f"127.0.0.1:{port}:{SERVER_HOST}:{port}")


def from_board(link: SshLink, port: int, context: Context) -> int:
    """Forwards a port of the board to `port` here, and returns its number. If this raises, end the connection."""
    if not (given := link.connection.forward("-R", f"127.0.0.1:0:127.0.0.1:{port}")).isdecimal():
        raise LinkLost(f"ssh did not say which port the board gave it: {given!r}")
    tables = link.shell("cat /proc/net/tcp /proc/net/tcp6 2>/dev/null", context, _ASK_SECONDS).text
    if not only_on_loopback(tables, int(given)):
        raise problem(
            "port-not-private",
            "device",
            "The board's SSH server does not keep a forwarded port to its loopback.",
            "Set `GatewayPorts no` in its sshd_config, or start Dropbear without -a.",
        )
    return int(given)


def only_on_loopback(tables: str, port: int) -> bool:
    """Whether /proc/net/tcp shows the port listening on loopback addresses only.

    An SSH server may ignore the address that it was asked for. The kernel prints addresses in little-endian words.
    """
    rows = (line.split() for line in tables.splitlines())
    found = [row[1].partition(":")[0] for row in rows if row[3:4] == [_LISTENING] and row[1].endswith(f":{port:04X}")]
    packed = [b"".join(bytes.fromhex(text[at : at + 8])[::-1] for at in range(0, len(text), 8)) for text in found]
    return bool(packed) and all(ipaddress.ip_address(address).is_loopback for address in packed)
