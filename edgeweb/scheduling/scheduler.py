"""The server's background thread: it dispatches, offers again what nobody claimed, and reaps silent workers."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection
from django.utils import timezone

from edgeweb.fleet.models import lease_cutoff
from edgeweb.jobs import deletion, lifecycle, selftests
from edgeweb.jobs.models import Task
from edgeweb.jobs.queue import scheduler_wakeup
from edgeweb.jobs.queue.isolation import isolated
from edgeweb.jobs.recovery import searching
from edgeweb.scheduling import dispatch, notifier, waiting
from edgeweb.scheduling.uptime import Uptime
from edgeweb.storage import uploads
from edgeweb.teams import idempotency

_TICK_SECONDS = 0.5
_TIDY_EVERY_SECONDS = 3600
# After a review of the queue comes a pause this many times as long, which bounds its share of a core.
_REVIEW_PAUSES = 40
_LONGEST_REVIEW_PAUSE = 20
_CLAIM_WITHIN = timedelta(seconds=5)

logger = logging.getLogger(__name__)


def running() -> contextlib.AbstractContextManager[None]:
    return in_background(_keep_ticking, "scheduler")


@contextlib.contextmanager
def in_background(work: Callable[[threading.Event], None], name: str) -> Iterator[None]:
    """Runs `work` in a thread for as long as the block lasts.

    `work` waits on `scheduler_wakeup.wanted`, and returns once the event that it is given is set.
    """
    stop = threading.Event()
    thread = threading.Thread(target=work, args=[stop], name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        scheduler_wakeup.wanted.set()
        thread.join(timeout=5)


def look_after_tasks(silent_since: datetime | None) -> None:
    """Passes on cancels, takes back unclaimed offers, and ends the attempts that have been silent since then."""
    for task in Task.objects.filter(state=Task.State.RUNNING, job__cancel_requested=True):
        if task.worker:
            notifier.notify_worker(task.worker, task)
    for task in Task.objects.filter(state=Task.State.OFFERED, touched_at__lt=timezone.now() - _CLAIM_WITHIN):
        with isolated(task):
            lifecycle.withdraw(task)
    for task in Task.objects.filter(state=Task.State.RUNNING, touched_at__lt=silent_since) if silent_since else ():
        with isolated(task):
            lifecycle.lose(task)


def dispatch_all() -> bool:
    """Returns whether any task is left waiting."""
    searching.advance_all()
    selftests.advance_all()
    return dispatch.offer_waiting_tasks()


def _keep_ticking(stop: threading.Event) -> None:
    tidy_at = look_at = review_at = time.monotonic()
    uptime = Uptime(longest_gap=_TICK_SECONDS + settings.LEASE_SECONDS / 2)
    reviewer: threading.Thread | None = None

    def review(may_give_up: bool) -> None:
        nonlocal review_at
        started = time.monotonic()
        _in_own_thread(lambda: waiting.review(may_give_up=may_give_up), "The waiting tasks could not be looked at")
        review_at = time.monotonic() + min((time.monotonic() - started) * _REVIEW_PAUSES, _LONGEST_REVIEW_PAUSE)

    while not stop.is_set():
        scheduler_wakeup.wanted.clear()
        try:
            # Workers could not report while the server, its disk or its database was away. They get one lease to do it.
            cutoff, well_for = lease_cutoff(), uptime.seconds()
            if time.monotonic() >= look_at:
                look_after_tasks(cutoff if well_for > settings.LEASE_SECONDS else None)
                look_at = time.monotonic() + _TICK_SECONDS
            if dispatch_all() and time.monotonic() >= review_at and not (reviewer and reviewer.is_alive()):
                may_give_up = uptime.seconds() > min(settings.LEASE_SECONDS, settings.DEVICE_RETURN_SECONDS)
                reviewer = _start("review", review, may_give_up)
            if time.monotonic() >= tidy_at:
                tidy_at += _TIDY_EVERY_SECONDS
                _start("tidying", _in_own_thread, _tidy, "Old jobs and files could not be deleted")
        except Exception:
            logger.exception("The scheduler failed, and will try again")
            uptime.restart()
            look_at = time.monotonic() + _TICK_SECONDS
            connection.close()
        scheduler_wakeup.wanted.wait(max(look_at - time.monotonic(), 0))
    connection.close()


def _start(name: str, work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def _in_own_thread(work: Callable[[], None], failure: str) -> None:
    try:
        work()
    except Exception:
        logger.exception("%s, which will be tried again", failure)
    finally:
        connection.close()


def _tidy() -> None:
    """Deletes expired receipts, sessions, uploads and jobs. It can take minutes."""
    idempotency.forget_old_answers()
    SessionStore.clear_expired()
    uploads.discard_abandoned()
    deletion.apply_retention()
