import contextlib
from unittest import mock

from django.db import transaction

from edgeweb.fleet.models import lease_cutoff
from edgeweb.scheduling import scheduler, waiting


def tick(*, reap=True):
    """Does in turn all that the scheduler's threads do. Without `reap`, it is as in a server's first seconds."""
    scheduler.look_after_tasks(lease_cutoff() if reap else None)
    if scheduler.dispatch_all():
        waiting.review(may_give_up=reap)


@contextlib.contextmanager
def overtaken(step):
    """Lets another scheduler do the whole step just before the block's first transaction."""
    atomic = transaction.atomic

    def after_the_other(*arguments, **options):
        patch.stop()
        step()
        return atomic(*arguments, **options)

    patch = mock.patch.object(transaction, "atomic", after_the_other)
    patch.start()
    try:
        yield
    finally:
        patch.stop()
