from edgeweb.fleet.models import lease_cutoff
from edgeweb.scheduling import scheduler, waiting


def tick(*, reap=True):
    """Does in turn all that the scheduler's threads do. Without `reap`, it is as in a server's first seconds."""
    scheduler.look_after_tasks(lease_cutoff() if reap else None)
    if scheduler.dispatch_all():
        waiting.review(may_give_up=reap)
