"""Tells the scheduler's thread that the queue has changed, so that it need not wait for its next pass."""

import threading

from django.db import transaction

wanted = threading.Event()


def soon() -> None:
    """Wakes the scheduler once the current transaction has committed."""
    transaction.on_commit(wanted.set)
