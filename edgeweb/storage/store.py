"""A team's files, by hash."""

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

from django.db import transaction
from django.utils import timezone

from edgeweb.common.files import NamedFile
from edgeweb.common.findings import problem
from edgeweb.common.hashing import sha256_of
from edgeweb.storage import bucket, drafts, integrity, orphans, places, trash
from edgeweb.storage.models import StoredFile, Upload
from edgeweb.teams.models import Team


def adopt(team: Team, source: Path, sha256: str, chunks_sha256: str = "") -> StoredFile:
    """Moves a file of the home folder into the store, in place of any copy that is there."""
    key, size = places.key_of(team.id, sha256), source.stat().st_size
    unmark = orphans.mark(team.id, sha256)
    trash.spare(key)
    places.move_in(source, key)
    fresh = {"hashed_stamp": places.stamp_of(places.locate(key)), "is_damaged": False, "used_at": timezone.now()}
    # If it was joined, its pieces stay listed, so that they are still freed with it.
    team.files.filter(sha256=sha256).update(is_joined=False, **fresh)
    facts = {"size": size, "chunks_sha256": chunks_sha256, **fresh}
    file, _ = StoredFile.objects.get_or_create(team=team, sha256=sha256, defaults=facts)
    transaction.on_commit(unmark)
    return file


def save(team: Team, content: BinaryIO) -> StoredFile:
    if bucket.is_set():
        bucket.probe()  # Most callers are in a transaction, which a silent bucket would hold open for minutes.
    with drafts.folder() as folder:
        with (path := folder / "content").open("wb") as draft:
            shutil.copyfileobj(content, draft)
        return adopt(team, path, sha256_of(path))


def move_to_bucket(file: StoredFile, on_disk: Path) -> None:
    """Moves a file that was stored before there was a bucket. A damaged one must not replace a copy that is there."""
    if sha256_of(on_disk) != file.sha256:
        on_disk.unlink()
        return
    key = places.key_of(file.team_id, file.sha256)
    places.move_in(on_disk, key)
    StoredFile.objects.filter(id=file.id).update(hashed_stamp=places.stamp_of(places.locate(key)), is_damaged=False)


@transaction.atomic
def delete(file: StoredFile) -> None:
    """Removes the row and, once that is committed, the bytes. Raises RestrictedError while anything uses the file."""
    locks = [upload.lock_path for upload in Upload.objects.filter(file=file)]
    file.delete()
    for lock in locks:
        lock.unlink(missing_ok=True)
    trash.add(places.key_of(file.team_id, file.sha256))


def note_use(team: Team, **hashes: str) -> None:
    """Marks a file as just used, so that it is not deleted as unused before its sender names it in a request."""
    team.files.filter(**hashes).update(used_at=timezone.now())


def find(team: Team, **hashes: str) -> StoredFile | None:
    """Returns the team's file with these hashes. A lost or damaged one counts as absent, so that it is sent again."""
    file = team.files.filter(**hashes).first()
    return file if file and integrity.condition(file) == "intact" else None


def lacking(team: Team, hashes: Collection[str]) -> list[str]:
    team.files.filter(sha256__in=hashes).update(used_at=timezone.now())
    present = {file.sha256 for file in team.files.filter(sha256__in=hashes) if integrity.condition(file) == "intact"}
    return [sha256 for sha256 in hashes if sha256 not in present]


def require(team: Team, wanted: Collection[NamedFile]) -> list[StoredFile]:
    present = {file.sha256: file for file in team.files.filter(sha256__in=[named.sha256 for named in wanted])}
    for named in wanted:
        if named.sha256 not in present:
            raise problem(
                "file-not-uploaded",
                "request",
                f"Your team has not uploaded a file with the hash given for {named.name}.",
                "Upload it through /api/v1/uploads first.",
            )
        integrity.require_intact(present[named.sha256], named.name)
    return [present[named.sha256] for named in wanted]
