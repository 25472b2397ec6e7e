"""The names and addresses by which teammates reach a server on the local network."""

import contextlib
import ipaddress
import re
import socket
from pathlib import Path

import psutil

from edgeweb.web.public_address import as_host

# Bridges of containers and virtual machines, which no teammate can reach.
_INNER_INTERFACES = ("docker", "br-", "veth", "virbr", "lxc", "lxd", "cni", "podman")


def hosts(address: str) -> list[str]:
    """Returns this machine's names and addresses. It asks no name server, which can take half a minute."""
    name = socket.gethostname().lower()
    short = name.partition(".")[0]
    names = [name, short, *(f"{short}.{domain}" for domain in ("local", *_search_domains()))]
    addresses = [each for _, each in _interfaces()] if is_every_interface(address) else [address]
    return list(dict.fromkeys([*names, *map(as_host, addresses)]))


def urls(address: str, port: int) -> list[str]:
    """Returns the URLs at which teammates can reach the server, the likeliest first."""
    addresses = [address]
    if is_every_interface(address):
        outer = [each for interface, each in _interfaces() if not interface.startswith(_INNER_INTERFACES)]
        addresses = [each for each in outer if ":" not in each and not each.startswith("127.")]
    return [f"http://{as_host(each)}:{port}" for each in addresses or [socket.gethostname().lower()]]


def is_every_interface(address: str) -> bool:
    return ipaddress.ip_address(address).is_unspecified


def _interfaces() -> list[tuple[str, str]]:
    running = {interface for interface, state in psutil.net_if_stats().items() if state.isup}
    return [
        (interface, each.address.partition("%")[0])
        for interface, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if interface in running and each.family in (socket.AF_INET, socket.AF_INET6)
    ]


def _search_domains() -> list[str]:
    with contextlib.suppress(OSError):
        lines = re.findall(r"(?m)^(?:search|domain)\s(.*)", Path("/etc/resolv.conf").read_text(errors="replace"))
        return [domain for word in " ".join(lines).lower().split() if (domain := word.strip("."))]
    return []
