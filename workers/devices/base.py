"""A device is a description and a link. Everything above the link is the same for every kind of device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from edgeweb.common.findings import Problem, problem
from edgeweb.protocol.devices import DeviceReport
from workers.host.context import Context
from workers.host.output import Finished

STALLED_TRANSFER_SECONDS = 300
KILLED = 137


class LinkLost(Exception):
    """The device went away or stopped answering."""


class OutOfTime(LinkLost):
    """The device may still be there, but did not finish what it was asked."""


class TransferRefused(Exception):
    """The device is there, but could not write or read a file. The message is its own reason."""


@dataclass(frozen=True)
class Payload:
    """A file that a run needs."""

    path: str  # Relative to the run folder.
    source: Path
    sha256: str
    size: int
    executable: bool


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    env: Mapping[str, str]
    folder: str
    reads: Sequence[str]  # The files outside `folder` that it needs, for links that can hide the rest.
    timeout: float


@dataclass(frozen=True)
class Reply:
    status: int
    text: str  # Both output streams.


class Link(Protocol):
    """A way to reach a device. Paths are those on the device. Any call may raise LinkLost or Stopped."""

    @property
    def folder(self) -> str:
        """The one folder on the device that edgeweb writes in."""

    def shell(self, script: str, context: Context, timeout: float) -> Reply:
        """Runs a POSIX shell script of our own, of any length."""

    def run(self, launch: Launch, context: Context) -> Finished:
        """Streams a pushed program's output to the log, and ends its process group however the call ends."""

    def push(self, source: Path, path: str, context: Context) -> None: ...

    def pull(self, path: str, destination: Path, context: Context) -> bool:
        """Copies a file from the device. Returns False unless `path` is a plain file."""


@dataclass(frozen=True)
class Device:
    report: DeviceReport
    link: Link


@dataclass(frozen=True)
class DeviceEndpoint:
    """A device at one address. Two endpoints with one boot id are the same device."""

    device: Device
    boot_id: str = ""


def device_lost(cause: str, *evidence: str) -> Problem:
    return problem(
        "device-lost",
        "device",
        cause,
        "Check the device's cable, power and network, and that `edgeweb devices` shows it online. "
        "Then run the job again.",
        filter(None, evidence),
        transient=True,
    )
