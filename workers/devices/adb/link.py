"""A device behind an adb server."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from workers.devices import wrapper
from workers.devices.adb import shell, sync
from workers.devices.adb.connection import Address, Connection, WaitCallback, connect
from workers.devices.base import KILLED, STALLED_TRANSFER_SECONDS, Launch, LinkLost, OutOfTime, Reply
from workers.host.context import Context
from workers.host.output import Finished, Lines

# adb goes on listing a frozen device, so after this much silence the device is asked for a sign of life.
QUIET_SECONDS = 5.0
ANSWER_SECONDS = 12.0


@dataclass(frozen=True)
class AdbLink:
    server: Address
    selector: str  # The request that ties a connection to this device.
    shell_v2: bool
    folder: str = ""
    launch_prefix: tuple[str, ...] = ()  # For a virtual board whose kernel cannot start its programs.

    def shell(self, script: str, context: Context, timeout: float) -> Reply:
        output = bytearray()
        status = self._execute(script, output.extend, context, timeout)
        return Reply(status, output.decode(errors="replace").replace("\r", ""))

    def run(self, launch: Launch, context: Context) -> Finished:
        lines = Lines(context.log)
        script = wrapper.launch_script(launch, self.launch_prefix)
        try:
            return lines.finish(self._execute(script, lines.feed, context, launch.timeout))
        except OutOfTime:
            return lines.finish(KILLED, timed_out=True)

    def push(self, source: Path, path: str, context: Context) -> None:
        with self._files(self._watch(context, silence=STALLED_TRANSFER_SECONDS)) as connection:
            sync.push(connection, source, path)

    def pull(self, path: str, destination: Path, context: Context) -> bool:
        with self._files(self._watch(context, silence=STALLED_TRANSFER_SECONDS)) as connection:
            return sync.pull(connection, path, destination)

    def _execute(self, script: str, output: Callable[[bytes], None], context: Context, timeout: float) -> int:
        with connect(self.server, self._watch(context, timeout=timeout)) as connection:
            connection.request(self.selector)
            return shell.execute(connection, script, output, shell_v2=self.shell_v2)

    @contextlib.contextmanager
    def _files(self, on_wait: WaitCallback) -> Iterator[Connection]:
        with connect(self.server, on_wait) as connection:
            connection.request(self.selector)
            connection.request("sync:")
            yield connection

    def _watch(self, context: Context, *, timeout: float = math.inf, silence: float = math.inf) -> WaitCallback:
        last_sign_of_life = time.monotonic()
        deadline = last_sign_of_life + timeout

        def on_wait(silent_seconds: float) -> None:
            nonlocal last_sign_of_life
            context.check()
            if not silent_seconds:
                last_sign_of_life = time.monotonic()
            elif time.monotonic() - last_sign_of_life > QUIET_SECONDS:
                self._ping(context)
                last_sign_of_life = time.monotonic()
            if time.monotonic() > deadline or silent_seconds > silence:
                raise OutOfTime(f"the device did not finish in {min(timeout, silence):.0f} s")

        return on_wait

    def _ping(self, context: Context) -> None:
        """Checks that the device answers. It starts no process there, since a timed run may be in progress."""
        with self._files(short_deadline(context)) as connection:
            sync.mode_of(connection, "/")


def short_deadline(context: Context) -> WaitCallback:
    """Returns a wait callback with a short deadline, for requests that are answered at once or never."""
    deadline = time.monotonic() + ANSWER_SECONDS

    def on_wait(silent_seconds: float) -> None:
        context.check()
        if silent_seconds and time.monotonic() > deadline:
            raise LinkLost(f"no answer in {ANSWER_SECONDS:.0f} s")

    return on_wait
