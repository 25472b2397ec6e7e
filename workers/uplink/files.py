"""A task's files, which come from the server and go to it by hash. The worker keeps a copy of each for the team."""

import contextlib
import copy
import functools
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode

from edgeweb.common.files import FilePiece, Hashes, JoinRequest, NamedFile
from edgeweb.sdk.client import Client, Unreachable
from workers.cache import hashes
from workers.host.context import Context

Value = TypeVar("Value")

# One to learn what the server lacks, one that may find a stored piece damaged, and one that succeeds.
_JOIN_REQUESTS = 3
_UPLOADS_AT_ONCE = 3
# Sending this much takes less time than asking whether the server has it.
_SMALL_BYTES = 64 * 1024


class TaskFiles:
    def __init__(self, client: Client, task: int, store: Path, hold: Callable[[Path], None], context: Context) -> None:
        """`hold` is called with each local copy that is used, to protect it from eviction."""
        self._client = client
        self._route = f"/worker/tasks/{task}"
        self._store = store
        self._hold = hold
        self._context = context
        self._has_said_why = threading.Lock()  # Held by one of the transfers that wait, so that they log one line.
        store.mkdir(parents=True, exist_ok=True)

    def with_context(self, context: Context) -> "TaskFiles":
        other = copy.copy(self)
        other._context = context
        return other

    def fetch(self, file: NamedFile) -> Path:
        path = self._store / file.sha256
        self._hold(path)
        if (found := hashes.readable(path)) != file.sha256:
            if found:
                self._context.log(f"The worker's copy of {file.name} is damaged, so it is fetched again")
            route = f"{self._route}/files/{file.sha256}?{urlencode({'name': file.name})}"
            self._retrying(lambda: self._client.download(route, path, file.sha256, self._check))
            hashes.remember(path, file.sha256)
        return path

    def send(self, name: str, path: Path) -> NamedFile:
        return self.send_all({name: path})[name]

    def send_all(self, paths: Mapping[str, Path]) -> dict[str, NamedFile]:
        """Uploads the files that the server lacks, which one request finds out.

        Returns all of them with their hashes.
        """
        files = {name: NamedFile(name=name, sha256=hashes.of(path)) for name, path in paths.items()}
        by_hash = {files[name].sha256: path for name, path in paths.items()}
        lacking = list(by_hash)
        if len(lacking) > 1:
            ask = functools.partial(self._client.post, f"{self._route}/lacking", Hashes(hashes=lacking))
            lacking = Hashes.model_validate(self._retrying(ask)).hashes
        _a_few_at_once(lambda sha256: self._upload(by_hash[sha256], sha256), lacking)
        for sha256, path in by_hash.items():
            self._hold(self._store / sha256)
            # Saves the next task on this host a download. It fails harmlessly across file systems, or the second time.
            with contextlib.suppress(OSError):
                os.link(path, self._store / sha256)
        return files

    def send_in_pieces(self, name: str, path: Path, pieces: Sequence[FilePiece]) -> NamedFile:
        """Uploads only those pieces of a file that the server lacks. It then keeps the file as its pieces."""
        if len(pieces) < 2:
            return self.send(name, path)
        request = JoinRequest(sha256=hashes.of(path), pieces=[piece.sha256 for piece in pieces])
        join = functools.partial(self._client.post, f"{self._route}/joins", request)
        spans = {piece.sha256: range(piece.start, piece.stop) for piece in pieces}
        for _ in range(_JOIN_REQUESTS):
            if not (lacking := Hashes.model_validate(self._retrying(join)).hashes):
                return NamedFile(name=name, sha256=request.sha256)
            # The largest first, so that the others travel beside it.
            lacking.sort(key=lambda sha256: -len(spans[sha256]))
            _a_few_at_once(lambda sha256: self._upload(path, sha256, spans[sha256]), lacking)
        return self.send(name, path)

    def _upload(self, path: Path, sha256: str, span: range | None = None) -> None:
        self._context.check()
        if span is None and path.stat().st_size <= _SMALL_BYTES:
            put = functools.partial(self._client.send, "PUT", f"{self._route}/files/{sha256}")
            self._retrying(lambda: put(content=path.read_bytes()))
            return
        upload = functools.partial(self._client.upload, route=f"{self._route}/uploads", sha256=sha256, span=span)
        self._retrying(lambda: upload(path, on_progress=self._check))

    def _check(self, done: int, total: int) -> None:
        self._context.check()

    def _retrying(self, transfer: Callable[[], Value]) -> Value:
        """Retries a transfer while the server is unreachable.

        The reporter ends the wait if the task is lost meanwhile.
        """
        with contextlib.ExitStack() as held:
            while True:
                try:
                    return transfer()
                except Unreachable as error:
                    if self._has_said_why.acquire(blocking=False):
                        held.callback(self._has_said_why.release)
                        self._context.log(f"Waiting to move a file. {error}")
                    self._context.sleep(1)


def _a_few_at_once(upload: Callable[[str], None], sha256s: Sequence[str]) -> None:
    """An upload mostly waits, for the server's answer or its disk."""
    with ThreadPoolExecutor(_UPLOADS_AT_ONCE, "upload") as pool:
        list(pool.map(upload, sha256s))
