"""Finds the jobs that stored sweeps have already lost, so that none of them recommends a runner-up."""

import re
from datetime import timedelta
from typing import Any

from django.db import migrations

_STARTED = re.compile(r"started job (\d+): (.*) with \S+ for (\S+)", re.DOTALL)
# A sweep starts its jobs in one transaction, and is itself stored just after the last.
_LONGEST_PAUSE = timedelta(seconds=1)


def note_deleted_jobs(apps: Any, _: Any) -> None:
    deleted = set(apps.get_model("jobs", "DeletedJob").objects.values_list("id", flat=True))
    last_started: dict[tuple[int, int], Any] = {}
    for sweep in apps.get_model("reports", "Sweep").objects.select_related("created_by").order_by("id"):
        events = apps.get_model("teams", "Event").objects.filter(team=sweep.team_id, at__lte=sweep.created_at)
        events = events.filter(person=sweep.created_by.username) if sweep.created_by else events
        if earlier := last_started.get((sweep.team_id, sweep.created_by_id)):
            events = events.filter(at__gt=earlier)
        last_started[sweep.team_id, sweep.created_by_id] = sweep.created_at
        if deleted and (lost := _lost_from(sweep, events.order_by("-id")[:1000], deleted)):
            sweep.deleted_data = lost
            sweep.save(update_fields=["deleted_data"])


def _lost_from(sweep: Any, events: Any, deleted: set[int]) -> list[dict[str, Any]]:
    """Goes back through the record for as long as its lines are of this sweep's jobs."""
    own, lost, later, model = set(sweep.jobs.values_list("id", flat=True)), [], sweep.created_at, None
    for at, action in events.values_list("at", "action"):
        match = _STARTED.fullmatch(action)
        if not match or later - at > _LONGEST_PAUSE or match[3] not in sweep.socs or model not in (None, match[2]):
            break
        if (job := int(match[1])) in deleted:
            lost.append({"job": job, "soc": match[3], "is_known": False})
        elif job not in own:
            break
        later, model = at, match[2]
    return lost[::-1]


class Migration(migrations.Migration):
    dependencies = [("reports", "0002_deleted_jobs"), ("jobs", "0008_earlier_deletions")]

    operations = [migrations.RunPython(note_deleted_jobs, migrations.RunPython.noop)]
