"""Serving a stored file, which is never sent whole with the wrong bytes."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from typing import cast

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from edgeweb.storage import integrity
from edgeweb.storage.models import StoredFile
from edgeweb.web.streams import file_response


def response(request: HttpRequest, file: StoredFile, name: str, *, saved_as: str = "") -> HttpResponseBase:
    integrity.require_intact(file, name)
    reply = file_response(request, file.path, saved_as or name, etag=file.sha256)
    if isinstance(reply, StreamingHttpResponse) and reply.status_code == 200:
        reply.streaming_content = _checked(file, cast(AsyncIterator[bytes], reply.streaming_content))
    return reply


async def _checked(file: StoredFile, blocks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Passes on a file's blocks, but withholds the last if the hash is wrong.

    The client then sees a broken download, and is told why when it asks again.
    """
    hasher, size = hashlib.sha256(), 0
    async for block in blocks:
        await asyncio.to_thread(hasher.update, block)
        size += len(block)
        if size >= file.size and hasher.hexdigest() != file.sha256:
            await sync_to_async(integrity.force_recheck)(file)
            return
        yield block
