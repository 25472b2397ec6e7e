"""Empties the home, as a server starts, of what belongs in the database or the bucket, and of what a kill left."""

import shutil
from pathlib import Path

from django.conf import settings

from edgeweb.common.config import SERVER
from edgeweb.common.units import plural
from edgeweb.jobs.logfiles import sources
from edgeweb.jobs.models import Job
from edgeweb.launch.children import say
from edgeweb.storage import bucket, drafts, integrity, orphans, places, store, trash, uploads
from edgeweb.storage.models import StoredFile


def clear() -> None:
    """Every step can be repeated, so a start that is cut short loses nothing."""
    home = Path(settings.HOME)
    for draft in home.glob("saving-*"):  # These, the markers and the logs are an earlier release's.
        draft.unlink(missing_ok=True)
    for marker in home.glob("trash/*-*"):
        team_id, sha256 = marker.name.split("-")
        trash.add(places.key_of(int(team_id), sha256))
    orphans.free(older_than_seconds=0)
    _store_logs(list(home.glob("logs/jobs/*.log")))
    for folder in ("logs", "trash", drafts.FOLDER):
        shutil.rmtree(home / folder, ignore_errors=True)
    if bucket.is_set():
        uploads.move_to_bucket()
        if SERVER.database_url:  # Another server could neither read nor delete them.
            _move_to_bucket(list(home.glob("files/*/*/*")))


def _store_logs(logs: list[Path]) -> None:
    """Makes sure that the finished jobs of an earlier release have their logs as artifacts.

    The active jobs' logs were copied by a migration.
    """
    if logs:
        say(f"Moving {plural(len(logs), 'log')} of an earlier release; this happens once")
    for log in logs:
        job = Job.objects.filter(id=log.stem).exclude(status__in=Job.ACTIVE).first() if log.stem.isdecimal() else None
        artifact = job and job.artifacts.filter(name=sources.ARTIFACT).first()
        if job and not (artifact and integrity.condition(artifact.file) == "intact"):
            with log.open("rb") as content:
                job.keep_artifacts({sources.ARTIFACT: store.save(job.team, content)})
        log.unlink()


def _move_to_bucket(paths: list[Path]) -> None:
    if paths:
        say(f"Moving {plural(len(paths), 'stored file')} from the home to the bucket; this happens once")
    for path in paths:
        team = path.parents[1].name
        file = StoredFile.objects.filter(team=int(team), sha256=path.name).first() if team.isdecimal() else None
        # What the database does not know may be another's: the home may have been used with SQLite before.
        if file and not file.is_joined:
            store.move_to_bucket(file, path)
