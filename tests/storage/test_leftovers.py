"""What a server does, as it starts, with the things that an earlier release or a kill left in its home."""

import io
import os
import subprocess
from datetime import timedelta

from django.db import transaction

from edgeweb.launch import leftovers
from edgeweb.storage import bucket, drafts, integrity, places, store, trash, uploads
from edgeweb.storage.bucket import BucketFile
from edgeweb.storage.models import StoredFile
from tests.storage.test_uploads import CONTENT, SHA256, begin, send
from tests.support.callers import ok
from tests.support.logs import log_text


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_logs_leave_the_home_and_one_whose_artifact_is_lost_takes_its_place(make_job, settings):
    jobs = make_job(), make_job(notes="lost")
    texts = [log_text(job) for job in jobs]
    for name, text in zip([*(job.id for job in jobs), 999], [*texts, "of a deleted job"], strict=True):
        write(settings.HOME / f"logs/jobs/{name}.log", text)
    jobs[1].artifacts.get(name="log.txt").file.path.unlink()
    leftovers.clear()
    assert ([log_text(job) for job in jobs], (settings.HOME / "logs").exists()) == (texts, False)


def test_a_deletion_that_was_put_off_is_finished(owner, settings):
    file = store.save(owner.team, io.BytesIO(b"deleted"))
    StoredFile.objects.all().delete()
    write(settings.HOME / f"trash/{owner.team.id}-{file.sha256}")
    leftovers.clear()
    trash.empty()
    assert not file.path.exists()


def test_with_a_shared_database_files_and_unfinished_uploads_move_to_the_bucket(
    use_bucket, owner, settings, monkeypatch
):
    file = store.save(owner.team, io.BytesIO(b"early"))
    state = ok(send(owner, begin(owner), CONTENT[:4], 0))
    use_bucket()
    monkeypatch.setenv("DATABASE_URL", "postgres://edgeweb@127.0.0.1/edgeweb")
    leftovers.clear()
    assert (type(file.path), integrity.condition(file)) == (BucketFile, "intact")
    assert [
        path for folder in ("files", "uploads") for path in settings.HOME.glob(f"{folder}/**/*") if path.is_file()
    ] == []
    assert ok(send(owner, state, CONTENT[4:], 4))["sha256"] == SHA256


def test_only_the_drafts_of_dead_processes_are_removed(settings):
    with subprocess.Popen(["true"]) as dead, drafts.folder() as own:
        write(own.with_name(f"{dead.pid}-left") / "content")
        dead.wait()
        drafts.remove_abandoned()
        assert [path.name.partition("-")[0] for path in own.parent.iterdir()] == [str(os.getpid())]


def test_bytes_whose_row_was_never_committed_are_freed_and_no_others(place, owner, django_capture_on_commit_callbacks):
    def saved_and_undone(content):
        with transaction.atomic():
            file = store.save(owner.team, io.BytesIO(content))
            transaction.set_rollback(True)
        return file

    with django_capture_on_commit_callbacks(execute=True):
        orphan, retried = saved_and_undone(b"orphan"), saved_and_undone(b"retried")
        store.save(owner.team, io.BytesIO(b"retried"))
    StoredFile.objects.all().delete()  # As if the server were started on another database.
    unconfirmed = store.save(owner.team, io.BytesIO(b"its row was committed just before a kill"))
    uploads.discard_abandoned()
    assert orphan.path.exists(), "Its transaction might still be open"
    leftovers.clear()
    trash.empty()
    assert [file.path.exists() for file in (orphan, retried, unconfirmed)] == [False, True, True]


def test_a_deletion_that_is_due_spares_bytes_that_are_being_stored_again(owner, monkeypatch):
    file, move_in = store.save(owner.team, io.BytesIO(b"again")), places.move_in
    with trash.paused():
        store.delete(file)
    monkeypatch.setattr(places, "move_in", lambda *arguments: (move_in(*arguments), trash.empty()))
    assert integrity.condition(store.save(owner.team, io.BytesIO(b"again"))) == "intact"


def test_the_parts_of_a_write_that_was_cut_short_leave_the_bucket_once_they_are_old(use_bucket):
    use_bucket()
    with bucket._connected() as (client, name):
        client.create_multipart_upload(Bucket=name, Key="files/1/ab/abc")

        def begun():
            return [upload["Initiated"] for upload in client.list_multipart_uploads(Bucket=name).get("Uploads", ())]

        (at,) = begun()
        bucket.abort_uploads(at)
        assert begun() == [at]
        bucket.abort_uploads(at + timedelta(seconds=1))
        assert begun() == []
