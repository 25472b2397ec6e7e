import asyncio
import contextlib
import json

import pytest

from edgeweb.common.files import CHUNK_BYTES
from edgeweb.web.asgi import with_body_limit, with_lifespan


def call(application, scope, messages):
    """What the application sent, and how many messages it left unread."""
    sent, unread = [], list(messages)

    async def receive():
        return unread.pop(0)

    async def send(message):
        sent.append(message)

    asyncio.run(application(scope, receive, send))
    return sent, len(unread)


async def read_everything(scope, receive, send):
    while (message := await receive()).get("more_body"):
        pass
    if message["type"] == "http.request":
        await send({"status": 200})


def body(*sizes):
    parts = [{"type": "http.request", "body": bytes(size), "more_body": True} for size in sizes]
    return [*parts, {"type": "http.request"}]


def test_a_whole_chunk_passes():
    headers = [(b"content-length", b"%d" % CHUNK_BYTES)]
    assert call(with_body_limit(read_everything), {"headers": headers}, body(CHUNK_BYTES)) == ([{"status": 200}], 0)


@pytest.mark.parametrize(("headers", "left"), [([(b"content-length", b"%d" % (CHUNK_BYTES + 2))], 4), ([], 2)])
def test_a_larger_body_is_refused_as_soon_as_its_size_shows(headers, left):
    (start, content), unread = call(with_body_limit(read_everything), {"headers": headers}, body(CHUNK_BYTES, 1, 1))
    assert (start["status"], unread) == (413, left)
    assert json.loads(content["body"])["findings"][0]["id"] == "request-too-large"


def test_the_service_runs_from_startup_to_shutdown():
    steps = []

    @contextlib.contextmanager
    def service():
        steps.append("started")
        yield
        steps.append("stopped")

    messages = [{"type": "lifespan.startup"}, {"type": "lifespan.shutdown"}]
    sent, _ = call(with_lifespan(read_everything, service), {"type": "lifespan"}, messages)
    assert [message["type"] for message in sent] == ["lifespan.startup.complete", "lifespan.shutdown.complete"]
    assert steps == ["started", "stopped"]
