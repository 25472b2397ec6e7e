"""Reaches one of a worker's devices from another process on its machine, which starts no adb server and no board."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from workers.devices import identity
from workers.devices.adb.connection import listens
from workers.devices.adb.server import AdbServer
from workers.devices.adb.watcher import Watcher
from workers.devices.background import BackgroundThread
from workers.devices.base import Device
from workers.devices.inventory import one_per_device
from workers.devices.ssh.board import boards_of
from workers.devices.ssh.connection import settings_in
from workers.devices.ssh.settings import Address
from workers.devices.virtual import emulation
from workers.host.context import Context

_LOOK_SECONDS = 20


def find(home: Path, hardware_id: str, context: Context) -> Device | None:
    """Finds a device on the worker's running adb servers. `home` is the worker's folder."""
    for server, virtual in ((AdbServer.private(home / "boards"), True), (AdbServer.of_machine(home / "adb"), False)):
        if listens(server.address):
            prefix = emulation.prepare(context).launch_prefix if virtual else ()
            watcher = Watcher(server.address, lambda: None, virtual=virtual, prefix=prefix)
            if device := _devices_of(watcher, context).get(hardware_id):
                return device
    return None


@contextlib.contextmanager
def over_ssh(home: Path, hardware_id: str, address: Address, context: Context) -> Iterator[Device | None]:
    """Connects to a board with the worker's key and known hosts.

    The connection is separate from the worker's, so that its port forwards end with this process.
    """
    if (settings := settings_in(home / "ssh", address)) is None:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="edgeweb-ssh-") as folder:
        [board] = boards_of(settings, Path(folder), lambda: None, context)
        with board.connected(context) as endpoint:
            own = endpoint.device.report.hardware_id
            yield endpoint.device if hardware_id in (own, identity.told_apart(own, endpoint.boot_id)) else None


def _devices_of(watcher: Watcher, context: Context) -> dict[str, Device]:
    watching, deadline = BackgroundThread("adb watcher", watcher.watch, context), time.monotonic() + _LOOK_SECONDS
    try:
        while not watcher.settled() and time.monotonic() < deadline:
            context.sleep(0.05)
        return one_per_device(watcher.endpoints())
    finally:
        watching.stop()
