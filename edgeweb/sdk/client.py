"""The HTTP client that the command line and the workers share."""

import functools
import hashlib
import json
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from edgeweb.common.files import UploadRequest, UploadState
from edgeweb.common.findings import Findings, Problem, problem
from edgeweb.common.hashing import sha256_of

T = TypeVar("T")
OnProgress = Callable[[int, int], None]

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Storing the last chunk of a large file waits for the server to hash all of it.
_TIMEOUT = httpx.Timeout(300, connect=10)
_TRANSFER_ATTEMPTS = 6


class Refused(Problem):
    """The server understood the request and said no."""

    def __init__(self, status: int, findings: Findings) -> None:
        super().__init__(*findings.findings)
        self.status = status


class Unreachable(Problem):
    """The server gave no usable answer; asking again may help."""

    def __init__(self, url: str, reason: str) -> None:
        finding = problem(
            "server-unreachable",
            "setup",
            f"The edgeweb server at {url} did not answer: {reason.rstrip('.')}.",
            "Check that it is running, and that EDGEWEB_URL is its address.",
        ).findings[0]
        super().__init__(finding, transient=True)


class Unavailable(Unreachable):
    """The server answered that its disk, database or storage is out of order."""

    def __init__(self, findings: Findings) -> None:
        Problem.__init__(self, *findings.findings, transient=True)


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        try:
            address = httpx.URL(self.url)
            self.http = httpx.Client(
                base_url=f"{self.url}/api/v1",
                headers={"Authorization": f"Bearer {token}"},
                timeout=_TIMEOUT,
                # A proxy from the environment cannot reach this machine's loopback.
                trust_env=address.host not in _LOOPBACK,
                # Loading the certificate store is slow, and plain HTTP has no use for it.
                # Made here, so that SSL_CERT_FILE counts for a server on loopback too.
                verify=address.scheme == "https" and httpx.create_ssl_context(),
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise Unreachable(self.url, "the address or the token is malformed") from error

    def get(self, path: str, **params: Any) -> Any:
        return self.send("GET", path, params={key: value for key, value in params.items() if value is not None})

    def post(self, path: str, body: BaseModel | dict[str, Any] | None = None, key: str = "", **options: Any) -> Any:
        payload = body.model_dump(mode="json") if isinstance(body, BaseModel) else body
        # httpx's own encoder fails on text that came from undecodable bytes, such as a file's name.
        content = None if payload is None else json.dumps(payload)
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
        return self.send("POST", path, content=content, headers=headers, **options)

    def create(self, path: str, body: BaseModel | dict[str, Any] | None = None) -> Any:
        """Sends a POST, and repeats it if the reply is lost. An idempotency key keeps the server from acting twice."""
        ask = functools.partial(self.post, path, body, key=uuid.uuid4().hex)
        try:
            return ask()
        except Unreachable as error:
            if isinstance(error.__cause__, httpx.ConnectError):  # Nothing was sent, so no reply was lost.
                raise
        return _with_retries(ask)

    def send(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = self.http.request(method, path, **options)
            self.check(response)
            return response.json()
        except httpx.HTTPError as error:
            raise Unreachable(self.url, str(error) or type(error).__name__) from error
        except ValueError as error:
            raise Unreachable(self.url, "its reply is not JSON") from error

    def check(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        try:
            findings = Findings.model_validate_json(response.read())
        except ValidationError:
            raise Unreachable(self.url, f"HTTP status {response.status_code}") from None
        raise Unavailable(findings) if response.status_code == 503 else Refused(response.status_code, findings)

    def upload(
        self,
        source: Path,
        *,
        route: str = "/uploads",
        sha256: str = "",
        span: range | None = None,
        on_progress: OnProgress | None = None,
    ) -> str:
        """Sends what the server lacks of a file, and returns the file's hash.

        With `span`, those bytes are sent as a file of their own, and `sha256` must be theirs.
        """
        span = span or range(source.stat().st_size)
        request = UploadRequest(size=len(span), sha256=sha256 or sha256_of(source))

        def send_the_rest() -> str:
            state = UploadState.model_validate(self.post(route, request))
            with source.open("rb") as file:
                while state.sha256 is None:
                    file.seek(span.start + state.offset)
                    chunk = file.read(min(state.chunk_bytes, len(span) - state.offset))
                    if not chunk:
                        raise problem("file-changed", "request", f"{source} shrank during its upload.", "Try again.")
                    # As plain bytes, each chunk would stay in memory until the garbage collector found its request.
                    body = {"content": iter([chunk]), "headers": {"Content-Length": str(len(chunk))}}
                    reply = self.send("PATCH", f"{route}/{state.id}", params={"offset": state.offset}, **body)
                    state = UploadState.model_validate(reply)
                    if on_progress:
                        on_progress(state.offset, request.size)
            return state.sha256

        return _with_retries(send_the_rest)

    def download(self, path: str, destination: Path, sha256: str, on_progress: OnProgress | None = None) -> None:
        """Downloads a file, which appears at `destination` only when it is complete and its hash is right."""
        partial = destination.with_name(f".{uuid.uuid4().hex}.partial")

        def fetch() -> str:
            hasher = hashlib.sha256()
            try:
                with self.http.stream("GET", path) as response, partial.open("wb") as file:
                    self.check(response)
                    for chunk in response.iter_bytes(1 << 20):
                        file.write(chunk)
                        hasher.update(chunk)
                        if on_progress:
                            on_progress(file.tell(), int(response.headers.get("Content-Length", 0)))
            except httpx.HTTPError as error:
                raise Unreachable(self.url, str(error) or type(error).__name__) from error
            return hasher.hexdigest()

        try:
            if _with_retries(fetch) != sha256:
                raise problem(
                    "download-damaged",
                    "setup",
                    "A downloaded file does not match its recorded hash.",
                    "Try again. If it repeats, the server's copy is damaged: check its disk.",
                    transient=True,
                )
            partial.replace(destination)
        finally:
            partial.unlink(missing_ok=True)


def _with_retries(transfer: Callable[[], T]) -> T:
    for attempt in range(_TRANSFER_ATTEMPTS - 1):
        try:
            return transfer()
        except Unreachable:
            time.sleep(0.25 * 2**attempt)
    return transfer()
