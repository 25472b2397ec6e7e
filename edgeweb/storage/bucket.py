"""Stored files in an S3-compatible bucket, when the settings name one."""

import contextlib
import functools
import io
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from django.conf import settings

from edgeweb.web.outages import StorageError
from edgeweb.web.streams import release_connection

_BUFFER_BYTES = 256 * 1024


class BucketError(StorageError):
    """The bucket did not answer, or refused."""


class _Status(NamedTuple):
    st_size: int


def is_set() -> bool:
    return settings.BUCKET is not None


def probe() -> None:
    with _connected(quick=True) as (client, bucket):
        client.head_bucket(Bucket=bucket)


@dataclass(frozen=True)
class BucketFile:
    """Reads like a Path, and fetches only the parts that are read."""

    key: str

    def stat(self) -> _Status:
        return _Status(self._head()["ContentLength"])

    def exists(self) -> bool:
        try:
            self.stat()
        except FileNotFoundError:
            return False
        return True

    def stamp(self) -> str:
        head = self._head()
        return " ".join(str(head.get(name)) for name in ("ContentLength", "ETag", "LastModified"))

    def open(self, mode: Literal["rb"], /) -> BinaryIO:
        return io.BufferedReader(_Reader(self.key), _BUFFER_BYTES)

    def fill_from(self, source: Path) -> None:
        with source.open("rb") as content, _connected() as (client, bucket):
            client.upload_fileobj(content, bucket, self.key, {"ContentType": "application/octet-stream"})

    def write_bytes(self, content: bytes) -> None:
        with _connected() as (client, bucket):
            client.put_object(Bucket=bucket, Key=self.key, Body=content)

    def unlink(self) -> None:
        with contextlib.suppress(FileNotFoundError), _connected(self.key, quick=True) as (client, bucket):
            client.delete_object(Bucket=bucket, Key=self.key)

    def _head(self) -> Any:
        with _connected(self.key, quick=True) as (client, bucket):
            return client.head_object(Bucket=bucket, Key=self.key)


def files_under(prefix: str) -> list[BucketFile]:
    with _connected() as (client, bucket):
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [BucketFile(entry["Key"]) for page in pages for entry in page.get("Contents", ())]


def abort_uploads(begun_before: datetime) -> None:
    """Removes the parts of large files whose writing was cut short. No listing of objects shows them."""
    with _connected() as (client, bucket):
        for page in client.get_paginator("list_multipart_uploads").paginate(Bucket=bucket, Prefix="files/"):
            for upload in page.get("Uploads", ()):
                if upload["Initiated"] < begun_before:
                    client.abort_multipart_upload(Bucket=bucket, Key=upload["Key"], UploadId=upload["UploadId"])


class _Reader(io.RawIOBase):
    """Makes boto's streams seekable, with one request from each place that is sought."""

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
            self._close_body()
            self._position = offset
        return offset

    def readinto(self, buffer: Any, /) -> int:
        with _connected(self._key) as (client, bucket):
            self._body = self._body or self._request(client, bucket)
            block = self._body.read(len(buffer))
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)

    def close(self) -> None:
        self._close_body()
        super().close()

    def _request(self, client: Any, bucket: str) -> Any:
        try:
            return client.get_object(Bucket=bucket, Key=self._key, Range=f"bytes={self._position}-")["Body"]
        except client.exceptions.ClientError as error:
            if _status_of(error) == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # At or past the end.
                return io.BytesIO()
            raise

    def _close_body(self) -> None:
        if self._body:
            self._body.close()
            self._body = None


@contextlib.contextmanager
def _connected(key: str = "", *, quick: bool = False) -> Iterator[tuple[Any, str]]:
    """Yields the S3 client and the bucket's name, and converts boto's errors to BucketError.

    With a key, "not found" raises FileNotFoundError instead. A `quick` request gives up well within a worker's lease,
    since its caller may hold a lock in the database.
    """
    # boto loads slowly, and most servers have no bucket.
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    release_connection()  # A slow bucket must not use up the database's pool.
    options = dict(settings.BUCKET or {})
    name = options.pop("name")
    try:
        yield _client(**options, quick=quick), name
    except (Boto3Error, BotoCoreError, ClientError) as error:
        if key and isinstance(error, ClientError) and _status_of(error) == HTTPStatus.NOT_FOUND:
            raise FileNotFoundError(key) from None
        raise BucketError(f"The S3 bucket failed: {error}") from None


@functools.cache
def _client(endpoint_url: str | None, region_name: str, access_key: str, secret_key: str, quick: bool) -> Any:
    """Returns the S3 client that all threads share.

    Under ASGI every request has its own thread, so a client for each thread would connect again every time.
    """
    import boto3
    from botocore.config import Config

    config = Config(
        connect_timeout=5,
        read_timeout=5 if quick else 60,
        retries={"mode": "standard", "total_max_attempts": 2 if quick else 3},
        max_pool_connections=50,
        # Many S3-compatible servers lack AWS's newer checksums, and every file has its own hash.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    session = boto3.Session(aws_access_key_id=access_key, aws_secret_access_key=secret_key)
    return session.client("s3", endpoint_url=endpoint_url, region_name=region_name, config=config)


def _status_of(error: Any) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])
