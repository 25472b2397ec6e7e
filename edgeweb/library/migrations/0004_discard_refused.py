"""Discards the refused versions that are stored, and finds the numbers of the versions that were deleted."""

import re
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import migrations

_DELETED = re.compile(r"deleted (.{1,255}) v(\d{1,9}) and its jobs", re.DOTALL)


def discard_refused(apps: Any, _: Any) -> None:
    """Nothing then names their files, so the hourly clean-up frees them."""
    versions = apps.get_model("library", "ModelVersion").objects
    for version in list(versions.filter(status="refused").select_related("model")):
        model = version.model
        apps.get_model("library", "RefusedUpload").objects.create(
            id=version.id, team_id=model.team_id, name=model.name, size=version.size, findings=version.findings
        )
        Path(settings.HOME, "logs", "inspections", f"{version.id}.log").unlink(missing_ok=True)
        version.delete()
    apps.get_model("library", "Model").objects.filter(versions=None).delete()


def note_used_numbers(apps: Any, _: Any) -> None:
    """The record names every version that was deleted."""
    used_number, highest = apps.get_model("library", "UsedNumber"), dict[tuple[int, str], int]()
    events = apps.get_model("teams", "Event").objects.filter(action__endswith=" and its jobs").exclude(team=None)
    for team, action in events.values_list("team", "action").iterator():
        if match := _DELETED.fullmatch(action):
            highest[team, match[1]] = max(int(match[2]), highest.get((team, match[1]), 0))
    used_number.objects.bulk_create(
        [used_number(team_id=team, name=name, number=number) for (team, name), number in highest.items()], 500
    )


class Migration(migrations.Migration):
    # A version's tasks are deleted with it, so their table must be known here.
    dependencies = [("library", "0003_used_numbers"), ("jobs", "0001_initial"), ("teams", "0002_people")]

    operations = [
        migrations.RunPython(discard_refused, migrations.RunPython.noop),
        migrations.RunPython(note_used_numbers, migrations.RunPython.noop),
    ]
