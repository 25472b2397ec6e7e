"""Of the web processes on a home, the one that holds a lock runs the scheduler. When it dies, another takes over."""

import contextlib
import fcntl
import threading
from pathlib import Path
from typing import TextIO

from django.conf import settings

from edgeweb.jobs.queue import scheduler_wakeup
from edgeweb.scheduling import scheduler
from edgeweb.web import peers

_TOPIC = "dispatch"
_TRY_EVERY_SECONDS = 0.5


def running() -> contextlib.AbstractContextManager[None]:
    return scheduler.in_background(_follow_then_lead, "election")


def _follow_then_lead(stop: threading.Event) -> None:
    with Path(settings.HOME, "scheduler.lock").open("a") as lock:
        while not _took(lock):
            if scheduler_wakeup.wanted.wait(_TRY_EVERY_SECONDS):
                scheduler_wakeup.wanted.clear()
                peers.publish(_TOPIC)
            if stop.is_set():
                return
        peers.subscribe(_wake_scheduler)
        with scheduler.running():
            stop.wait()


def _took(lock: TextIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wake_scheduler(topic: str) -> None:
    if topic == _TOPIC:
        scheduler_wakeup.wanted.set()
