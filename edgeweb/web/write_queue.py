"""Makes a process's threads take SQLite's one write lock in turn.

SQLite keeps no queue. Each waiter sleeps and tries again, less often the longer it has waited, so in a burst the first
to come can lose to newcomers until it times out, however short each write is. Here only the thread whose turn it is
tries, and so the timeout measures one transaction and not the burst.
"""

import re
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Any

from django.db import OperationalError
from django.db.backends.base.base import BaseDatabaseWrapper

_TAKES_THE_LOCK = re.compile(r"\s*(BEGIN IMMEDIATE|INSERT|UPDATE|DELETE)\b")


class _Queue:
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._timed_out_at = 0.0

    def __call__(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
        # A transaction has the lock already, and the thread whose turn it is may be waiting for it.
        if context["connection"].connection.in_transaction or not _TAKES_THE_LOCK.match(sql):
            return execute(sql, params, many, context)
        arrived = time.monotonic()
        with self._turn:
            # When a writer is stuck, a long queue must not wait out one timeout after another.
            if self._timed_out_at > arrived:
                raise OperationalError("database is locked")
            try:
                return execute(sql, params, many, context)
            except OperationalError as error:
                if getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                    self._timed_out_at = time.monotonic()
                raise


_queue = _Queue()


def join(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor == "sqlite" and _queue not in connection.execute_wrappers:
        # First, since `execute_wrapper` takes off the last when its block ends.
        connection.execute_wrappers.insert(0, _queue)
