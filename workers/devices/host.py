"""The worker's own machine as a device."""

import contextlib
import dataclasses
import os
import socket
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from edgeweb.common.socs import HOST_SOC
from workers.devices import description, identity
from workers.devices.base import Device, Launch, LinkLost, Reply, TransferRefused
from workers.host import commands
from workers.host.context import Context
from workers.host.output import Finished
from workers.sandbox import isolation
from workers.sandbox.limits import Limits

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class HostLink:
    folder: str

    def shell(self, script: str, context: Context, timeout: float) -> Reply:
        printed: list[str] = []
        # An argument would limit the script's length.
        with os.fdopen(os.memfd_create("script"), "wb") as file:
            file.write(os.fsencode(script))
            file.flush()
            finished = commands.run(
                ["/bin/sh", f"/proc/self/fd/{file.fileno()}"],
                Context(printed.append, context.stop),
                timeout=timeout,
                env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
                pass_fds=[file.fileno()],
                ends_by_itself=True,
            )
        if finished.timed_out:
            raise LinkLost(f"a command did not finish in {timeout:.0f} s")
        return Reply(finished.status, "\n".join(printed))

    def run(self, launch: Launch, context: Context) -> Finished:
        return isolation.run(
            # The shell gives a program that cannot start the status and message that it has on any other device.
            ["/bin/sh", "-c", 'exec "$@"', "sh", *launch.command],
            context,
            reads=[Path(path) for path in launch.reads],
            writes=Path(launch.folder),
            limits=dataclasses.replace(Limits.from_settings(), seconds=launch.timeout),
            env=launch.env,
        )

    def push(self, source: Path, path: str, context: Context) -> None:
        with source.open("rb") as original:
            try:
                with Path(path).open("wb") as copy:
                    _copy(original, copy, context)
            except OSError as error:
                raise TransferRefused(error.strerror) from error

    def pull(self, path: str, destination: Path, context: Context) -> bool:
        with contextlib.ExitStack() as opened:
            descriptor = os.open(self.folder, os.O_PATH)
            opened.callback(os.close, descriptor)
            # A run can put a link in place of the file or of any folder above it, or a pipe that never opens.
            for name in Path(path).relative_to(self.folder).parts:
                try:
                    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
                except OSError:
                    return False
                opened.callback(os.close, descriptor)
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                return False
            with os.fdopen(descriptor, "rb", closefd=False) as original, destination.open("wb") as copy:
                _copy(original, copy, context)
        return True


def host_device(home: Path, context: Context) -> Device:
    link = HostLink(str(home.resolve() / "host"))
    home.mkdir(parents=True, exist_ok=True)
    facts = description.probe(link, context, folder=link.folder)
    report = description.describe(facts, identity.host_id(), "local", "host")
    return Device(report.model_copy(update={"soc": HOST_SOC, "name": socket.gethostname()}), link)


def _copy(original: BinaryIO, copy: BinaryIO, context: Context) -> None:
    while chunk := original.read(_CHUNK_BYTES):
        context.check()
        copy.write(chunk)
