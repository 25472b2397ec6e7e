"""Uploads arrive in chunks, each at a stated offset, so that one can resume and none can be applied twice."""

import contextlib
import errno
import hashlib
import io
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.shortcuts import get_object_or_404
from django.utils import timezone

from edgeweb.common.files import CHUNK_BYTES, UploadRequest, UploadState
from edgeweb.common.findings import Problem, problem
from edgeweb.common.hashing import chunks_sha256_of, sha256_of
from edgeweb.common.units import format_size
from edgeweb.storage import bucket, orphans, partials, store, trash
from edgeweb.storage.models import Upload
from edgeweb.teams.models import Team
from edgeweb.web import outages

_KEPT_FOR = timedelta(days=2)
# Left for the database and the logs, without which nothing could even be deleted.
_SPARE_BYTES = 100_000_000

logger = logging.getLogger(__name__)


def begin(team: Team, request: UploadRequest) -> UploadState:
    hashes = request.model_dump(exclude={"size"}, exclude_none=True)
    declared = {f"declared_{name}": value for name, value in hashes.items()}
    if hashes:
        store.note_use(team, **hashes)
        if (file := store.find(team, **hashes)) and file.size == request.size:
            return UploadState(id="", offset=file.size, sha256=file.sha256)
        if begun := team.uploads.filter(**declared, size=request.size, file=None).first():
            return append(begun, 0, b"")
    _require_room(request.size)
    upload = team.uploads.create(size=request.size, **declared)
    return append(upload, 0, b"")


def put(team: Team, sha256: str, content: bytes) -> None:
    """Stores a file that is small enough for one request."""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise _damaged()
    if store.lacking(team, [sha256]):
        _require_room(len(content))
        store.save(team, io.BytesIO(content))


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
    partial = partials.of(upload)
    try:
        with partial.in_turn():
            if not partial.upload.file:
                _take(partial, chunk if offset == partial.size() else b"")
            file = partial.upload.file
            received = upload.size if file else partial.size()
    except partials.ChunksGone:
        return append(get_object_or_404(Upload, id=upload.id), 0, b"")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise outages.disk_full() from error
        raise
    return UploadState(id=str(upload.id), offset=received, sha256=file.sha256 if file else None)


def discard_abandoned() -> None:
    for upload in Upload.objects.filter(created_at__lt=timezone.now() - _KEPT_FOR):
        _discard(upload)
    orphans.free(_KEPT_FOR.total_seconds())
    trash.empty()
    trash.scrub_database()
    try:
        if bucket.is_set():
            bucket.abort_uploads(timezone.now() - _KEPT_FOR)
    except bucket.BucketError as error:
        logger.warning("The parts of unfinished files could not be removed from the bucket: %s", error)


def move_to_bucket() -> None:
    """Moves the unfinished uploads that began before there was a bucket."""
    folder = Path(settings.HOME, "uploads")
    for upload in Upload.objects.filter(file=None) if folder.exists() else ():
        # One that is refused now would have been refused at its end, and its sender begins again.
        with contextlib.suppress(FileNotFoundError, Problem), upload.partial_path.open("rb") as partial:
            while chunk := partial.read(CHUNK_BYTES):
                append(Upload.objects.get(id=upload.id), partial.tell() - len(chunk), chunk)
    shutil.rmtree(folder, ignore_errors=True)


def _take(partial: partials.Partial, chunk: bytes) -> None:
    upload, end = partial.upload, partial.size() + len(chunk)
    if end > upload.size:
        raise problem(
            "upload-overrun",
            "request",
            f"The upload declared {upload.size:,} bytes and sent more.",
            "Begin it again with the file's true size.",
        )
    if end == upload.size:
        with partial.whole(chunk) as path:
            _complete(upload, path)
    elif chunk:
        partial.add(chunk)


def _complete(upload: Upload, path: Path) -> None:
    with ThreadPoolExecutor(1) as pool:
        of_chunks = pool.submit(chunks_sha256_of, path, CHUNK_BYTES)
        sha256, chunks_sha256 = sha256_of(path), of_chunks.result()
    if upload.declared_sha256 not in ("", sha256) or upload.declared_chunks_sha256 not in ("", chunks_sha256):
        _discard(upload)
        raise _damaged()
    upload.file = store.adopt(upload.team, path, sha256, chunks_sha256)
    with transaction.atomic():
        upload.save(update_fields=["file"])
        if upload.chunk_ends:
            partials.InBucket(upload).drop()


@transaction.atomic
def _discard(upload: Upload) -> None:
    partials.of(upload).drop()
    upload.delete()


def _require_room(size: int) -> None:
    if size > shutil.disk_usage(settings.HOME).free - _SPARE_BYTES:
        raise outages.disk_full()


def _damaged() -> Problem:
    cause = "What arrived does not match the hash that the upload declared."
    return problem(
        "upload-damaged", "request", cause, "The file may have changed while it was being sent. Upload it again."
    )
