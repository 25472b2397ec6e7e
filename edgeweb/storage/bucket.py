"""Stored files in an S3-compatible bucket, when the settings name one."""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from django.conf import settings
from django.core.files.storage import storages

_BUFFER_BYTES = 256 * 1024


class BucketError(OSError):
    """The bucket did not answer, or refused."""


class _Status(NamedTuple):
    st_size: int


def is_set() -> bool:
    return "bucket" in settings.STORAGES


def probe() -> None:
    with _reaching() as storage:
        storage.bucket.meta.client.head_bucket(Bucket=storage.bucket_name)


@dataclass(frozen=True)
class BucketFile:
    """Reads like a Path, and fetches only the parts that are read."""

    key: str

    def stat(self) -> _Status:
        with _reaching() as storage:
            return _Status(storage.size(self.key))

    def exists(self) -> bool:
        # The storage's own `exists` connects anew in each thread, and under ASGI every request has its own.
        try:
            self.stat()
        except FileNotFoundError:
            return False
        return True

    def stamp(self) -> str:
        with _reaching() as storage:
            client = storage.bucket.meta.client
            try:
                head = client.head_object(Bucket=storage.bucket_name, Key=self.key)
            except client.exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                    raise FileNotFoundError(self.key) from None
                raise
        return " ".join(str(head.get(name)) for name in ("ContentLength", "ETag", "LastModified"))

    def open(self, mode: Literal["rb"], /) -> BinaryIO:
        return io.BufferedReader(_Reader(self.key), _BUFFER_BYTES)

    def fill_from(self, source: Path) -> None:
        with source.open("rb") as content, _reaching() as storage:
            storage.save(self.key, content)

    def unlink(self) -> None:
        with _reaching() as storage:
            storage.delete(self.key)


class _Reader(io.RawIOBase):
    """One request from each place that is sought. The storage's own files download everything at the first read."""

    def __init__(self, key: str) -> None:
        self._key, self._position = key, 0
        self._body: Any = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        if whence != io.SEEK_SET:
            offset += self._position if whence == io.SEEK_CUR else BucketFile(self._key).stat().st_size
        if offset != self._position:
            self._hang_up()
            self._position = offset
        return offset

    def readinto(self, buffer: Any, /) -> int:
        with _reaching() as storage:
            self._body = self._body or self._request(storage)
            block = self._body.read(len(buffer))
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _request(self, storage: Any) -> Any:
        client = storage.bucket.meta.client
        try:
            return client.get_object(Bucket=storage.bucket_name, Key=self._key, Range=f"bytes={self._position}-")[
                "Body"
            ]
        except client.exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status == 404:
                raise FileNotFoundError(self._key) from None
            if status == 416:
                return io.BytesIO()
            raise

    def _hang_up(self) -> None:
        if self._body:
            self._body.close()
            self._body = None


@contextlib.contextmanager
def _reaching() -> Iterator[Any]:
    # boto loads slowly, and most servers have no bucket.
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield storages["bucket"]
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise BucketError(f"The S3 bucket failed: {error}") from None
