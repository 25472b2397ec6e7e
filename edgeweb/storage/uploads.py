"""Uploads arrive in chunks, each at a stated offset, so that one can resume and none can be applied twice."""

import contextlib
import errno
import fcntl
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.conf import settings
from django.shortcuts import get_object_or_404
from django.utils import timezone

from edgeweb.common.files import CHUNK_BYTES, UploadRequest, UploadState
from edgeweb.common.findings import problem
from edgeweb.common.hashing import chunks_sha256_of, sha256_of
from edgeweb.common.units import format_size
from edgeweb.storage import store, trash
from edgeweb.storage.models import Upload
from edgeweb.teams.models import Team
from edgeweb.web import outages

_KEPT_FOR = timedelta(days=2)
# Left for the database and the logs, without which nothing could even be deleted.
_SPARE_BYTES = 100_000_000


def begin(team: Team, request: UploadRequest) -> UploadState:
    hashes = request.model_dump(exclude={"size"}, exclude_none=True)
    declared = {f"declared_{name}": value for name, value in hashes.items()}
    if hashes:
        store.note_use(team, **hashes)
        if (file := store.find(team, **hashes)) and file.size == request.size:
            return UploadState(id="", offset=file.size, sha256=file.sha256)
        if begun := team.uploads.filter(**declared, size=request.size, file=None).first():
            return append(begun, 0, b"")
    if request.size > shutil.disk_usage(settings.HOME).free - _SPARE_BYTES:
        raise outages.disk_full()
    upload = team.uploads.create(size=request.size, **declared)
    return append(upload, 0, b"")


def refuse_if_too_large(size: int) -> None:
    if size > settings.MAX_UPLOAD_BYTES:
        raise problem(
            "upload-too-large",
            "request",
            f"This is {format_size(size)}, and the server takes at most {format_size(settings.MAX_UPLOAD_BYTES)}.",
            "Use a smaller file, or ask the administrator to raise EDGEWEB_MAX_UPLOAD.",
        )


def append(upload: Upload, offset: int, chunk: bytes) -> UploadState:
    """Adds a chunk to an upload, and returns where to go on from. A chunk at any offset but the next is ignored.

    Pass `request.read()`, not `request.body`, which would stay in memory until the garbage collector finds the request.
    """
    with _locked(upload):
        upload = get_object_or_404(Upload, id=upload.id)
        if upload.file:
            return UploadState(id=str(upload.id), offset=upload.size, sha256=upload.file.sha256)
        received = _write(upload, offset, chunk)
        sha256 = _complete(upload) if received == upload.size else None
    return UploadState(id=str(upload.id), offset=received, sha256=sha256)


def discard_abandoned() -> None:
    for upload in Upload.objects.filter(created_at__lt=timezone.now() - _KEPT_FOR):
        _discard(upload)
    trash.empty()


@contextlib.contextmanager
def _locked(upload: Upload) -> Iterator[None]:
    """Locks an upload, which two senders of one file share. The partial file cannot be the lock, since it moves."""
    upload.lock_path.parent.mkdir(mode=0o700, exist_ok=True)
    with upload.lock_path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _write(upload: Upload, offset: int, chunk: bytes) -> int:
    try:
        with upload.partial_path.open("ab") as partial:
            if offset == partial.tell():
                if offset + len(chunk) > upload.size:
                    raise problem(
                        "upload-overrun",
                        "request",
                        f"The upload declared {upload.size:,} bytes and sent more.",
                        "Begin it again with the file's true size.",
                    )
                partial.write(chunk)
            return partial.tell()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise outages.disk_full() from error
        raise


def _complete(upload: Upload) -> str:
    with ThreadPoolExecutor(1) as pool:
        of_chunks = pool.submit(chunks_sha256_of, upload.partial_path, CHUNK_BYTES)
        sha256, chunks_sha256 = sha256_of(upload.partial_path), of_chunks.result()
    if upload.declared_sha256 not in ("", sha256) or upload.declared_chunks_sha256 not in ("", chunks_sha256):
        _discard(upload)
        raise problem(
            "upload-damaged",
            "request",
            "What arrived does not match the hash that the upload declared.",
            "The file may have changed while it was being sent. Upload it again.",
        )
    upload.file = store.adopt(upload.team, upload.partial_path, sha256, chunks_sha256)
    upload.save(update_fields=["file"])
    return sha256


def _discard(upload: Upload) -> None:
    upload.partial_path.unlink(missing_ok=True)
    upload.lock_path.unlink(missing_ok=True)
    upload.delete()
