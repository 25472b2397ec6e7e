"""Finds the jobs that were deleted before their numbers were kept, and completes a stored fix."""

import re
from typing import Any

from django.db import migrations

_STARTED = re.compile(r"started job (\d+):")


def note_deleted_jobs(apps: Any, _: Any) -> None:
    """The record names every job that was started."""
    deleted_job = apps.get_model("jobs", "DeletedJob")
    existing = set(apps.get_model("jobs", "Job").objects.values_list("id", flat=True))
    events = apps.get_model("teams", "Event").objects.filter(action__startswith="started job ").exclude(team=None)
    teams = {
        int(match[1]): team
        for team, action in events.order_by("id").values_list("team", "action").iterator()
        if (match := _STARTED.match(action))
    }
    deleted_job.objects.bulk_create(
        [deleted_job(id=id, team_id=team) for id, team in teams.items() if id not in existing], batch_size=500
    )


def name_job_in_fix(apps: Any, _: Any) -> None:
    jobs = apps.get_model("jobs", "Job").objects
    regressed = jobs.filter(status="failed", findings__icontains="latency-regressed")
    for id, findings in list(regressed.values_list("id", "findings")):
        for finding in findings:
            finding["fix"] = re.sub(r"(`edgeweb compare \d+) ID`", rf"\1 {id}`", finding["fix"])
        jobs.filter(id=id).update(findings=findings)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0007_origins"), ("teams", "0002_people")]

    operations = [
        migrations.RunPython(note_deleted_jobs, migrations.RunPython.noop),
        migrations.RunPython(name_job_in_fix, migrations.RunPython.noop),
    ]
