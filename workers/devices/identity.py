"""Hardware ids: short, safe in a shell and a URL, and the same wherever a device is plugged in."""

import contextlib
import functools
import hashlib
import re
import socket
from collections.abc import Mapping
from pathlib import Path

_MAX_LENGTH = 48
_SAFE = re.compile(rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{_MAX_LENGTH - 1}}}")
# What boards report when their maker never gave them a serial number.
_PLACEHOLDER = re.compile(
    r"(.)\1*|0*(123456?7?8?9?0?)(abcdef?g?h?)?|.*deadbeef.*|unknown|none|null|default.*|android|emulator.*|.{0,3}",
    re.IGNORECASE,
)


def fingerprint(*parts: str, length: int = 6) -> str:
    return hashlib.sha256("\0".join(("edgeweb", *parts)).encode(errors="replace")).hexdigest()[:length]


@functools.cache
def host_id() -> str:
    """Returns this machine's hardware id. It is a hash, because the machine id itself is meant to stay private."""
    for path in ("/etc/machine-id", "/var/lib/dbus/machine-id"):
        with contextlib.suppress(OSError):
            if machine_id := Path(path).read_text().strip():
                return f"host-{fingerprint(machine_id)}"
    return f"host-{fingerprint(socket.gethostname())}"


def from_facts(facts: Mapping[str, str]) -> str | None:
    """Returns an id from the device's serial number or machine id, or None if it has no distinctive one."""
    for name in ("ro.serialno", "ro.boot.serialno", "tree_serial", "soc_serial"):
        if is_distinctive(serial := facts.get(name, "")):
            return serial if _SAFE.fullmatch(serial) else _labelled(serial, serial)
    if is_distinctive(machine_id := facts.get("machine_id", "")):
        return f"board-{fingerprint(machine_id, length=8)}"
    return None


def from_address(serial: str, usb_port: str) -> str:
    """Returns an id for a device that cannot be queried. One from a port or an address is valid only on this host."""
    if is_distinctive(serial) and _SAFE.fullmatch(serial):
        return serial
    return _labelled(serial, host_id(), serial, usb_port)


def told_apart(hardware_id: str, boot_id: str) -> str:
    """Returns a distinct id for the second of two devices that report the same one."""
    return _labelled(hardware_id, boot_id)


def is_distinctive(serial: str) -> bool:
    return not _PLACEHOLDER.fullmatch(serial)


def _labelled(label: str, *unique: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", label)[: _MAX_LENGTH - 7].strip("-.")
    return f"{readable or 'device'}-{fingerprint(*unique)}"
