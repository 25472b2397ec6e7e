"""Health checks, which the server asks for after a device's fault."""

import hashlib
import os
import shlex
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from uuid import UUID

from edgeweb.common.findings import Problem
from edgeweb.protocol.tasks import HealthCheck
from workers.devices.base import Link, LinkLost, TransferRefused
from workers.devices.inventory import Inventory
from workers.host.context import Context, Stopped

_SECONDS = 30
_PAUSE_AFTER_FAILURE = 10


class HealthChecker:
    """Runs health checks, each in a thread, so that a hung device delays neither others nor the status report."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._threads: dict[str, threading.Thread] = {}
        self._latest: dict[str, HealthCheck] = {}

    @property
    def results(self) -> list[HealthCheck]:
        """The latest check of each device. The server records each once, however often it is sent."""
        return list(self._latest.values())

    def begin(self, wanted: Mapping[str, UUID]) -> None:
        for report in self._inventory.reports():
            device, running = report.hardware_id, self._threads.get(report.hardware_id)
            is_new = device in wanted and wanted[device] not in [check.id for check in self.results]
            if is_new and report.state == "online" and not (running and running.is_alive()):
                self._threads[device] = threading.Thread(target=self._check, args=[device, wanted[device]], daemon=True)
                self._threads[device].start()

    def _check(self, device: str, id: UUID) -> None:
        try:
            found = problem_of(self._inventory.get(device).link)
        except (Problem, OSError) as error:
            found = str(error)
        self._latest[device] = HealthCheck(id=id, device=device, problem=found[:1000])
        self._inventory.changed.set()
        time.sleep(_PAUSE_AFTER_FAILURE if found else 0)


def problem_of(link: Link) -> str:
    """Pushes a program, runs it and fetches it back. Returns what went wrong, or an empty string.

    It touches no job's files, and so needs no lease.
    """
    path, context = f"{link.folder}/health-check", Context()
    content = f'# {os.urandom(100_000).hex()}\nsha256sum <"$0"\n'.encode()
    timer = threading.Timer(_SECONDS, context.stop.set)
    timer.start()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            (sent := Path(scratch, "sent")).write_bytes(content)
            link.shell(f"mkdir -p -m 700 {shlex.quote(link.folder)}", context, _SECONDS)
            link.push(sent, path, context)
            answer = link.shell(f"chmod 700 {shlex.quote(path)} && {shlex.quote(path)}", context, _SECONDS).text
            came_back = link.pull(path, back := Path(scratch, "back"), context) and back.read_bytes() == content
            link.shell(f"rm -f {shlex.quote(path)}", context, _SECONDS)
    except (LinkLost, TransferRefused) as error:
        return f"A file could not be pushed or fetched: {error}"
    except Stopped:
        return f"It did not answer within {_SECONDS} s."
    finally:
        timer.cancel()
    if hashlib.sha256(content).hexdigest() not in answer:
        return f"A pushed program did not run as it was sent: {answer.strip()[:200]}"
    return "" if came_back else "A file came back changed."
