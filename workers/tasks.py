"""The Celery tasks. Each claims its task from the server, runs the pipeline and reports how it ended."""

import contextlib
import errno
import logging
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from celery import Celery

from edgeweb.common.config import WORKER
from edgeweb.common.findings import Problem, problem
from edgeweb.common.units import format_size
from edgeweb.protocol.broker import TASK_NAMES
from edgeweb.protocol.logs import JOB_LABEL
from edgeweb.protocol.tasks import (
    ASSIGNMENT,
    AnyAssignment,
    Assignment,
    BaseAssignment,
    ExecuteAssignment,
    JobAssignment,
    Outcome,
)
from edgeweb.sdk.client import Client
from workers.attempts.attempt import Attempt
from workers.attempts.diagnosis import Diagnosis
from workers.cache import hashes
from workers.cache.entries import Cache, remove_tree
from workers.cache.eviction import Evictor
from workers.cache.usage import CacheUsage
from workers.devices import purge
from workers.devices.inventory import Inventory
from workers.host.context import Context, Stopped
from workers.pipeline import execute, inspection, prepare, preview
from workers.purging import Purger
from workers.uplink.files import TaskFiles
from workers.uplink.heartbeat import Heartbeat
from workers.uplink.reporter import Reporter

_PIPELINES: dict[str, Callable[[Attempt[Any]], None]] = {
    "inspect": inspection.inspect,
    "preview": preview.preview,
    "prepare": prepare.prepare,
    "execute": execute.execute,
}

logger = logging.getLogger(__name__)


class Tasks:
    def __init__(self, client: Client, heartbeat: Heartbeat, inventory: Inventory, home: Path) -> None:
        self._client = client
        self._heartbeat = heartbeat
        self._inventory = inventory
        self._home = home
        self._scratch = home / "scratch"
        self._closing = threading.Event()
        self._evictor = Evictor(home, ("teams/*/*", "shared/*"), WORKER.cache_bytes)
        self._evictor.clear_leftovers()
        self._usage = CacheUsage(home)
        self.purger = Purger(client, inventory, home, self._evictor, self._usage)
        remove_tree(self._scratch)
        self._scratch.mkdir(parents=True, exist_ok=True)

    def register(self, app: Celery) -> None:
        def perform(task_id: int) -> None:
            self.perform(int(task_id))

        for name in TASK_NAMES.values():
            app.task(name=name, shared=False, lazy=False)(perform)

    def perform(self, task_id: int) -> None:
        if self._closing.is_set():
            return
        for reporter in self._heartbeat.reporters:
            if reporter.assignment.task == task_id:
                # The server has news of it: a cancel, or that this attempt is over and another is on offer.
                reporter.report_now()
        try:
            assignment = ASSIGNMENT.validate_python(self._client.post(f"/worker/tasks/{task_id}/claim"))
        except Problem as refusal:
            # A message may come twice or late. What is still wanted is offered again.
            logger.debug("Task %s was not claimed: %s", task_id, refusal)
            return
        with self._heartbeat.keeping(assignment, self._scratch) as reporter:
            self._work(assignment, reporter)
        if freed := self._evictor.trim_when_due(self._closing):
            logger.info("Evicted %s from the caches", format_size(freed))

    def _work(self, assignment: AnyAssignment, reporter: Reporter) -> None:
        scratch = self._scratch / f"{assignment.task}-{assignment.attempt}"
        if self._closing.is_set():
            reporter.abandon()
        outcome = Outcome()
        try:
            scratch.mkdir(mode=0o700)
            with self._holding(assignment) as hold, self._using_device(assignment, reporter):
                attempt = self._attempt(assignment, reporter, scratch, outcome, hold)
                with contextlib.closing(attempt.sender):
                    _PIPELINES[assignment.kind](attempt)
        except Exception as error:
            _record_failure(outcome, error, reporter)
            if outcome.status == "failed":
                # A damaged file may have been the cause, so the next attempt hashes the cached files again.
                hashes.forget()
        finally:
            reporter.finish(outcome)
            remove_tree(scratch)

    def abandon_all(self) -> None:
        self._closing.set()
        self.purger.stop()
        for reporter in self._heartbeat.reporters:
            reporter.abandon()

    @contextlib.contextmanager
    def _holding(self, assignment: BaseAssignment) -> Iterator[Callable[[Path], None]]:
        """Yields a function that protects a cache item during the task, and records which job or version used it."""
        if not isinstance(assignment, Assignment):
            # A preview leaves no record, so the next purge removes its files unless a job has used them too.
            with self._evictor.holding() as hold:
                yield hold
            return
        name = f"job-{assignment.job}" if isinstance(assignment, JobAssignment) else f"version-{assignment.version}"
        with self._evictor.holding() as hold, self._usage.recording(assignment.team, name) as note:

            def hold_and_note(item: Path) -> None:
                hold(item)
                note(item)

            yield hold_and_note

    def _using_device(self, assignment: BaseAssignment, reporter: Reporter) -> contextlib.AbstractContextManager[None]:
        if not isinstance(assignment, ExecuteAssignment):
            return contextlib.nullcontext()
        return purge.in_use(self._home, assignment.device or purge.SIMULATOR, _context(reporter))

    def _attempt(
        self,
        assignment: BaseAssignment,
        reporter: Reporter,
        scratch: Path,
        outcome: Outcome,
        hold: Callable[[Path], None],
    ) -> Attempt[BaseAssignment]:
        team = self._home / "teams" / assignment.team
        files = TaskFiles(self._client, assignment.task, team / "files", hold, _context(reporter))
        caches = Cache(team, hold), Cache(self._home / "shared", hold)
        return Attempt(assignment, reporter, files, self._inventory, *caches, scratch, Diagnosis(assignment), outcome)


def _context(reporter: Reporter) -> Context:
    return Context(lambda line: reporter.log(JOB_LABEL, line), reporter.stop)


def _record_failure(outcome: Outcome, error: Exception, reporter: Reporter) -> None:
    if isinstance(error, Stopped) and reporter.cancelled:
        outcome.status = "cancelled"
        return
    failure = _explained(error)
    if failure is not error and failure.findings[0].owner == "bug":
        reporter.log(JOB_LABEL, "".join(traceback.format_exception(error)))
        logger.error("A task failed", exc_info=error)
    outcome.status, outcome.findings, outcome.transient = "failed", failure.findings, failure.transient


def _explained(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case Stopped():
            cause = "The worker was stopped, or lost touch with the server, during the job."
            return problem("worker-stopped", "setup", cause, "Run the job again.", transient=True)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            fix = "Free some space on the disks that hold the worker's EDGEWEB_HOME and EDGEWEB_TOOLKITS."
            return problem("worker-disk-full", "setup", "The worker's disk is full.", fix, transient=True)
    return problem(
        "worker-error",
        "bug",
        "The worker met an error that edgeweb did not expect.",
        "Please report this, with the job's log.",
        [f"{type(error).__name__}: {error}"[:1000]],
    )
