"""The order of the queue: people take turns, and each one's own tasks go oldest first."""

import collections
from collections.abc import Iterable

from edgeweb.jobs.models import Task, Turn


def in_turn(waiting: Iterable[Task]) -> list[Task]:
    """Sorts tasks, given oldest first, so that the person with the fewest tasks under way goes next."""
    ahead = collections.Counter(Task.objects.filter(state__in=Task.HELD).values_list("job__created_by", "kind"))
    turns = {(turn.user_id, turn.kind): turn.at.timestamp() for turn in Turn.objects.all()}
    ranked = []
    for task in waiting:
        whose = (task.person_id or 0, task.kind)
        ranked.append((ahead[whose], turns.get(whose, 0), task.id, task))
        ahead[whose] += 1
    return [task for *_, task in sorted(ranked)]
