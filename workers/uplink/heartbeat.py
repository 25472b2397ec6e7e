"""A worker's one heartbeat: it says what the worker has, and renews the leases of all its tasks."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from edgeweb.protocol.backends import BackendInfo
from edgeweb.protocol.tasks import BaseAssignment, StatusReply, WorkerStatus, backends_digest
from edgeweb.sdk.client import Client, Refused
from workers.uplink.reporter import Reporter

_USUAL_PAUSE_SECONDS = 2
# A run ends at 0.6 of its lease, which leaves room for one beat that times out.
_USUAL_PAUSE_SHARE, _LONGEST_PAUSE_SHARE, _TIMEOUT_SHARE = 0.1, 0.2, 0.25


class Heartbeat:
    def __init__(self, client: Client, lease_seconds: float) -> None:
        self._lease_seconds = lease_seconds
        self.pause_seconds = self._usual_pause = min(_USUAL_PAUSE_SECONDS, lease_seconds * _USUAL_PAUSE_SHARE)
        self._client = client
        self._timeout = lease_seconds * _TIMEOUT_SHARE
        self._reporters: set[Reporter] = set()
        self._last = StatusReply()
        self._described: tuple[list[BackendInfo] | None, str] = (None, "")

    @property
    def reporters(self) -> list[Reporter]:
        return list(self._reporters)

    @contextlib.contextmanager
    def keeping(self, assignment: BaseAssignment, spool_folder: Path) -> Iterator[Reporter]:
        """Yields a task's reporter, and renews its lease for as long as the block lasts."""
        reporter = Reporter(self._client, assignment, spool_folder)
        reporter.gather_seconds = self._last.gather_seconds
        self._reporters.add(reporter)
        try:
            yield reporter
        finally:
            self._reporters.discard(reporter)

    def send(self, status: WorkerStatus) -> StatusReply:
        assert status.backends is not None
        if status.backends != self._described[0]:
            self._described = status.backends, backends_digest(status.backends)
        reporters, asked_at = [each for each in self.reporters if each.is_heard], time.monotonic()
        attempts = sorted((each.assignment.task, each.assignment.attempt) for each in reporters)
        is_known = self._last.backends_digest == self._described[1]
        talking = sum(each.is_talking(self.pause_seconds) for each in reporters)
        backends = None if is_known else status.backends
        status = status.model_copy(update={"attempts": dict(attempts), "talking_tasks": talking, "backends": backends})
        self.pause_seconds = self._usual_pause  # In case this one fails.
        try:
            reply = self._last = StatusReply.model_validate(
                self._client.post("/worker/advert", status, timeout=self._timeout)
            )
        except Refused:
            for reporter in reporters:
                reporter.report_now()
            raise
        self.pause_seconds = max(self._usual_pause, min(reply.beat_seconds, self._lease_seconds * _LONGEST_PAUSE_SHARE))
        for reporter in reporters:
            reporter.gather_seconds = reply.gather_seconds
            own = reporter.assignment
            if own.task in reply.renewed and own.attempt == status.attempts[own.task]:
                reporter.renewed(asked_at)
            else:
                reporter.report_now()
        return reply
