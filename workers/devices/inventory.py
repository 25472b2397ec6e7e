"""Every device of one worker: its own machine, what adb lists, its boards over SSH, and its virtual boards."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from edgeweb.common.findings import problem
from edgeweb.protocol.devices import DeviceReport
from workers.devices import description, identity
from workers.devices.adb.server import PORT_SETTING, AdbServer
from workers.devices.adb.watcher import REFRESH_SECONDS, Watcher
from workers.devices.background import BackgroundThread
from workers.devices.base import Device, DeviceEndpoint, device_lost
from workers.devices.host import host_device
from workers.devices.purge import SIMULATOR
from workers.devices.ssh import settings as ssh_settings
from workers.devices.ssh.board import SshBoard, boards_of
from workers.devices.virtual import board, emulation
from workers.devices.virtual.spec import BoardSpec
from workers.host.context import Context

_BOOT_SECONDS = 60
_FIRST_LOOK_SECONDS = 5
_STATE_ORDER = ("online", "unusable", "unauthorized", "offline")


class Inventory:
    def __init__(self, home: Path, virtual: list[BoardSpec], context: Context) -> None:
        self.changed = threading.Event()
        self._home = home.resolve()
        self._specs = virtual
        self._context = context
        self._watchers: list[Watcher | SshBoard] = []
        self._devices: dict[str, Device] = {}
        self._lock = threading.Lock()
        self._running = contextlib.ExitStack()

    def __enter__(self) -> Self:
        try:
            self._host = description.sensed(host_device(self._home, self._context), self._context)
            listed = self._start_ssh()
            self._start("host", self._follow_host)
            server = AdbServer.of_machine(self._home / "adb")
            watcher = Watcher(server.address, self._merge)
            failed = self._watch(server, watcher)
            if self._specs:
                self._start_boards()
            # So that the first report has the phones that were already plugged in.
            self._wait(
                lambda: (watcher.settled() or failed.is_set()) and all(each.endpoints() for each in listed),
                _FIRST_LOOK_SECONDS,
            )
            if not (watcher.answered or failed.is_set()):
                self._context.log(
                    f"Port {server.address} does not answer as an adb server, so attached devices are not listed. "
                    f"Stop the program that holds the port, or set {PORT_SETTING} to a free one."
                )
            self._merge()
        except BaseException:
            self._running.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    def reports(self) -> list[DeviceReport]:
        return [device.report for device in self._devices.values()]

    def get(self, hardware_id: str) -> Device:
        device = self._devices.get(hardware_id)
        if device is None:
            raise device_lost(f"The device {hardware_id} is no longer attached to this worker.")
        if device.report.state != "online":
            raise device_lost(f"The device {hardware_id} is {device.report.state}.", device.report.advice)
        return device

    def simulator(self) -> Device:
        """Returns this machine as a device for simulators.

        It has its own work folder, as they hold no lease on `host`.
        """
        return host_device(self._home / "simulator", self._context)

    def unlisted_folders(self) -> dict[str, Path]:
        """The work folders on this disk that belong to no listed device: the simulator's, and stopped boards'."""
        boards = {each.parent.name: each / "local/tmp/edgeweb" for each in self._home.glob("boards/*/data")}
        stopped = {device: folder for device, folder in boards.items() if device not in self._devices}
        return {SIMULATOR: self._home / "simulator/host", **stopped}

    def _start_ssh(self) -> list[SshBoard]:
        settings = ssh_settings.read()
        listed = boards_of(settings, self._home / "ssh", self._merge, self._context) if settings else []
        self._watchers += listed
        for each in listed:
            self._start(f"ssh {each.address}", each.keep)
        return listed

    def _start_boards(self) -> None:
        folder = self._home / "boards"
        self._running.enter_context(board.claim(folder))
        tools = emulation.prepare(self._context)
        server = AdbServer.private(folder)
        boards = board.assemble(self._specs, server, tools, self._context)
        failed = self._watch(server, Watcher(server.address, self._merge, virtual=True, prefix=tools.launch_prefix))
        for each in boards:
            self._start(each.hardware_id, each.keep)

        def late() -> list[board.Board]:
            online = {report.hardware_id for report in self.reports() if report.state == "online"}
            return [each for each in boards if each.hardware_id not in online]

        self._wait(lambda: not late() or failed.is_set() or any(each.crashes > 1 for each in boards), _BOOT_SECONDS)
        if stragglers := late():
            culprit = max(stragglers, key=lambda each: each.crashes)
            advice = [report.advice for report in self.reports() if report.hardware_id == culprit.hardware_id]
            raise problem(
                "virtual-board-failed",
                "setup",
                f"The virtual board {culprit.spec} did not come online.",
                f"Check that {folder} has free space and allows programs to run. The logs are there too. "
                "Without --virtual, edgeweb still runs models on this machine and on attached devices.",
                [*advice, *board.last_lines(server.log if failed.is_set() else culprit.log)],
            )
        for each in boards:
            self._context.log(f"The virtual board {each.hardware_id} is online")

    def _watch(self, server: AdbServer, watcher: Watcher) -> threading.Event:
        """Starts the threads that keep an adb server running and watch it.

        Returns an event that is set while it cannot start.
        """
        failed = threading.Event()
        self._watchers.append(watcher)
        self._start("adb server", lambda context: server.keep(context, failed))
        self._start("adb watcher", watcher.watch)
        return failed

    def _start(self, name: str, work: Callable[[Context], None]) -> None:
        self._running.callback(BackgroundThread(name, work, self._context).stop)

    def _wait(self, done: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline:
            self._context.sleep(0.02)

    def _follow_host(self, context: Context) -> None:
        while True:
            context.sleep(REFRESH_SECONDS)
            if self._host.report.state == "online":
                self._host = description.refreshed(self._host, context)
            else:
                self._host = host_device(self._home, context)
            self._merge()

    def _merge(self) -> None:
        with self._lock:
            before = self.reports()
            endpoints = [endpoint for watcher in self._watchers for endpoint in watcher.endpoints()]
            self._devices = one_per_device([DeviceEndpoint(self._host), *endpoints])
            if self.reports() != before:
                self.changed.set()


def one_per_device(endpoints: Iterable[DeviceEndpoint]) -> dict[str, Device]:
    """Chooses the best endpoint of each device, and separates different devices that report the same id."""
    devices: dict[str, Device] = {}
    boot_ids: dict[str, str] = {}
    for endpoint in sorted(endpoints, key=_preference):
        report, link = endpoint.device.report, endpoint.device.link
        first_boot_id = boot_ids.setdefault(report.hardware_id, endpoint.boot_id)
        if first_boot_id and endpoint.boot_id and first_boot_id != endpoint.boot_id:
            report = report.model_copy(
                update={"hardware_id": identity.told_apart(report.hardware_id, endpoint.boot_id)}
            )
        devices.setdefault(report.hardware_id, Device(report, link))
    return dict(sorted(devices.items(), key=lambda item: (item[1].report.transport != "host", item[0])))


def _preference(endpoint: DeviceEndpoint) -> tuple[int, bool]:
    return _STATE_ORDER.index(endpoint.device.report.state), endpoint.device.report.transport in ("network", "ssh")
