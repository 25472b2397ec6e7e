"""Carries a task's log and stages to the server, and ends the task when it is cancelled or its lease runs out."""

import logging
import threading
import time
from pathlib import Path

from edgeweb.common.units import format_size
from edgeweb.protocol.logs import JOB_LABEL, log_line
from edgeweb.protocol.results import Stage
from edgeweb.protocol.tasks import BaseAssignment, ExecuteAssignment, Finish, Outcome, Progress, ProgressReply
from edgeweb.sdk.client import Client, Refused, Unreachable
from workers.uplink.spool import Spool

MAX_LOG_BYTES = 200_000_000
_BATCH_BYTES = 512 * 1024
_LOOK_SECONDS = 0.5
# The least pause after a report, which lets a burst of lines travel together. A line after a silence goes at once.
_GATHER_SECONDS = 0.01
# A task that finds everything cached is over by then, and sends its log with its outcome.
_FIRST_GATHER_SECONDS = 0.25
# A run ends this far into its lease, so that it is gone before the server can give its device to another.
_LEASE_SHARE = 0.6
# A busy server takes heartbeats first, so reports may fail for longer than a lease before the task counts as cut off.
_UNHEARD_LEASES = 3

logger = logging.getLogger(__name__)


class Reporter:
    """Reports one task from a thread. `stop` is set when the task is cancelled, or is no longer this worker's."""

    def __init__(self, client: Client, assignment: BaseAssignment, spool_folder: Path) -> None:
        self.stop = threading.Event()
        self.cancelled = False
        self._client = client
        self.assignment = assignment
        self.gather_seconds = 0.0
        self._renewed_at = time.monotonic()
        self._failing_since: float | None = None
        self._tried_at = 0.0
        self._holds_device = isinstance(assignment, ExecuteAssignment) and assignment.device is not None
        self._route = f"/worker/tasks/{assignment.task}"
        self._lock = threading.RLock()
        self._spool = Spool(spool_folder)
        self._sent = 0
        self._stages: dict[str, Stage] = {}
        self._news = threading.Event()
        self._outcome: Outcome | None = None
        self._urgent = threading.Event()
        self._abandoned = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"reporter-{assignment.task}", daemon=True)
        self._thread.start()

    def log(self, label: str, text: str) -> None:
        with self._lock:
            if self._logged_bytes < MAX_LOG_BYTES:
                self._spool.append(log_line(label, text).encode())
                if self._logged_bytes >= MAX_LOG_BYTES:
                    cut = log_line(JOB_LABEL, f"The log is cut here, at {format_size(MAX_LOG_BYTES)}")
                    self._spool.append(cut.encode())
        self._news.set()

    def update(self, stage: Stage) -> None:
        with self._lock:
            self._stages[stage.name] = stage.model_copy()
        self._news.set()

    @property
    def is_heard(self) -> bool:
        """Whether its reports get through. The heartbeat must not keep alive a task that can never end."""
        since = self._failing_since
        return self._thread.is_alive() and (since is None or time.monotonic() - since < self._lease(_UNHEARD_LEASES))

    def is_talking(self, within_seconds: float) -> bool:
        """Whether it has lines to send, or lately had. Reports that wait or fail load the server as well."""
        is_recent = self._tried_at > time.monotonic() - self.gather_seconds - within_seconds
        return is_recent or self._logged_bytes > self._sent

    def renewed(self, asked_at: float) -> None:
        """Notes that the server renewed the lease, in answer to a request that was sent then."""
        self._renewed_at = max(self._renewed_at, asked_at)

    def report_now(self) -> None:
        self._urgent.set()
        self._news.set()

    def finish(self, outcome: Outcome) -> None:
        """Returns once the server has the whole log and the outcome, or will never take them."""
        self._outcome = outcome
        self.report_now()
        self._thread.join()
        self._spool.close()

    def abandon(self) -> None:
        """Ends the work, and stops waiting for a server that is away."""
        self._abandoned.set()
        self.stop.set()

    def _run(self) -> None:
        try:
            self._keep_reporting()
        finally:
            self.stop.set()  # Nothing watches the lease from here on.

    def _keep_reporting(self) -> None:
        next_at = time.monotonic() + _FIRST_GATHER_SECONDS
        while True:
            if self._holds_device and time.monotonic() - self._renewed_at > self._lease(_LEASE_SHARE):
                self.stop.set()
            if not self._is_due(next_at):
                continue
            asked_at = self._tried_at = time.monotonic()
            try:
                if self._report():
                    return
                self.renewed(asked_at)
                self._failing_since = None
                next_at = time.monotonic() + max(self.gather_seconds, _GATHER_SECONDS)
            except Unreachable:
                self._failing_since = self._failing_since or asked_at
                if self._abandoned.wait(_LOOK_SECONDS):
                    return
                self._news.set()
                next_at = asked_at + self.gather_seconds
            except Refused as refusal:
                logger.warning("Task %s is dropped: %s", self.assignment.task, refusal)
                return

    def _is_due(self, next_at: float) -> bool:
        """Waits a little for something to report, and returns whether it is time to."""
        unsent = self._logged_bytes - self._sent
        if self._outcome or unsent >= _BATCH_BYTES // 2:
            return True
        until_stop = self._renewed_at + self._lease(_LEASE_SHARE) - time.monotonic()
        if not (unsent or self._news.wait(max(until_stop, _LOOK_SECONDS))):
            return False
        return self._urgent.wait(min(next_at - time.monotonic(), _LOOK_SECONDS)) or time.monotonic() >= next_at

    def _report(self) -> bool:
        """Sends one report. Returns True once the outcome has been delivered."""
        self._urgent.clear()
        self._news.clear()
        outcome, attempt = self._outcome, self.assignment.attempt
        with self._lock:
            stages = list(self._stages.values())
            batch = self._spool.read(self._sent, _BATCH_BYTES)
        # A batch may end inside a character; the rest of it goes with the next.
        text = batch.decode(errors="ignore")
        progress = Progress(attempt=attempt, offset=self._sent, text=text, stages=stages)
        end = self._sent + len(text.encode())
        if outcome and end >= self._logged_bytes:
            # The heartbeat keeps the lease meanwhile, so only this limit ends a request that got lost.
            last = Finish(attempt=attempt, outcome=outcome, progress=progress)
            self._client.post(f"{self._route}/finish", last, timeout=self._lease(1))
            return True
        reply = self._client.post(f"{self._route}/progress", progress, timeout=self._lease(0.25))
        self._sent = end
        if ProgressReply.model_validate(reply).cancel:
            self.cancelled = True
            self.stop.set()
        return False

    @property
    def _logged_bytes(self) -> int:
        with self._lock:
            return len(self._spool)

    def _lease(self, share: float) -> float:
        return self.assignment.lease_seconds * share
