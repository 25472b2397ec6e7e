"""Wrappers for what must happen outside Django's request handling."""

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import SplitResult

from django.http.request import split_domain_port

from edgeweb.common.files import CHUNK_BYTES
from edgeweb.common.findings import Findings, problem
from edgeweb.common.units import format_size
from edgeweb.web.public_address import LOOPBACK_HOSTS

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[dict[str, Any], Receive, Send], Awaitable[None]]


def with_body_limit(application: Application) -> Application:
    """Refuses large request bodies. Django would store a body of any size before checking the credentials."""

    async def limited(scope: dict[str, Any], receive: Receive, send: Send) -> None:
        if int(dict(scope["headers"]).get(b"content-length", 0)) > CHUNK_BYTES:
            return await _refuse(send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > CHUNK_BYTES:
                await _refuse(send)
                return {"type": "http.disconnect"}
            return message

        return await application(scope, counted, send)

    return limited


def with_public_address(application: Application, public: SplitResult | None) -> Application:
    """Treats a request for loopback as one for the public address.

    So this machine's commands and worker are not redirected to HTTPS, and the links that they get work elsewhere.
    """

    async def readdressed(scope: dict[str, Any], receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        if public and split_domain_port(headers.get(b"host", b"").decode("latin-1"))[0] in LOOPBACK_HOSTS:
            others = [header for header in scope["headers"] if header[0] != b"host"]
            scheme = scope["scheme"] if b"x-forwarded-proto" in headers else public.scheme
            scope = scope | {"headers": [(b"host", public.netloc.encode()), *others], "scheme": scheme}
        return await application(scope, receive, send)

    return readdressed


def with_lifespan(application: Application, service: Callable[[], AbstractContextManager[None]]) -> Application:
    async def serve(scope: dict[str, Any], receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            return await application(scope, receive, send)
        await receive()
        with service():
            await send({"type": "lifespan.startup.complete"})
            await receive()
        return await send({"type": "lifespan.shutdown.complete"})

    return serve


async def _refuse(send: Send) -> None:
    refusal = problem(
        "request-too-large",
        "request",
        f"A request may hold at most {format_size(CHUNK_BYTES)}.",
        "Send files in chunks through /api/v1/uploads, as the command line and the pages do.",
    )
    body = json.dumps(Findings(findings=refusal.findings).model_dump()).encode()
    headers = [(b"content-type", b"application/json"), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send({"type": "http.response.body", "body": body})
