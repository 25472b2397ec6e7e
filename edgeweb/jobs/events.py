"""A job's server-sent events: `log` with the next lines, `state` when the job has changed, and `end`."""

import asyncio
import json
import time
from collections.abc import AsyncIterator

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse

from edgeweb.jobs import lifecycle, logs
from edgeweb.jobs.models import Job
from edgeweb.web import wakeups
from edgeweb.web.streams import release_connection

_POLL_SECONDS = 1
_KEEP_ALIVE_SECONDS = 15

closing = False


def close_all() -> None:
    """Ends every stream, so that a server can shut down. Clients resume from their last event."""
    global closing
    closing = True


def response(job: Job, offset: int) -> StreamingHttpResponse:
    release_connection()
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(_events(job, offset), content_type="text/event-stream", headers=headers)


async def _events(job: Job, offset: int) -> AsyncIterator[str]:
    yield "retry: 1000\n\n"
    revision_sent, keep_alive_at = None, time.monotonic() + _KEEP_ALIVE_SECONDS
    with wakeups.listening(lifecycle.topic(job.id)) as listener:
        while not closing:
            # The state is read first: the log is complete before a final status is set, so no line can be missed.
            state = await sync_to_async(_read_state)(job.id)
            while lines := await asyncio.to_thread(logs.read_from, job.log_path, offset):
                offset += len(lines)
                yield f"id: {offset}\n" + _event("log", lines.decode(errors="replace"))
            if state["revision"] != revision_sent:
                revision_sent = state["revision"]
                yield _event("state", state)
            if state["status"] not in Job.ACTIVE:
                yield _event("end", state)
                return
            if time.monotonic() > keep_alive_at:
                keep_alive_at = time.monotonic() + _KEEP_ALIVE_SECONDS
                yield ":\n\n"
            await listener.wait(_POLL_SECONDS)


def _read_state(job_id: int) -> dict[str, object]:
    try:
        return dict(Job.objects.values("revision", "status", "waiting_for").get(id=job_id))
    finally:
        release_connection()


def _event(name: str, data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
