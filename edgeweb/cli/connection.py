"""Finding the server: the one that the environment names, or else the `edgeweb up` of this home."""

import contextlib
from collections.abc import Iterator

from edgeweb.core import environment
from edgeweb.core.client import Client, Refused, Unreachable
from edgeweb.core.findings import Problem, problem
from edgeweb.core.home import LocalServer


@contextlib.contextmanager
def connected() -> Iterator[Client]:
    named_url, named_token = environment.text("EDGEWEB_URL").rstrip("/"), environment.text("EDGEWEB_TOKEN")
    local = LocalServer.load() or LocalServer(url="", token="")
    url = named_url or local.url
    if not url:
        raise _no_local_server()
    if not url.lower().startswith(("http://", "https://")):
        raise problem(
            "bad-setting", "setup", f"EDGEWEB_URL is set to {url!r}.", "Begin the address with http:// or https://."
        )
    # The home's own token goes to the home's own server, and to no other.
    token = named_token or (local.token if url == local.url else "")
    if not (token and token.isascii() and token.isprintable()):
        raise _bad_token(f"EDGEWEB_TOKEN {'does not hold a token' if token else 'is not set'}, and {url} needs one.")
    client = Client(url, token)
    try:
        with client.http:
            yield client
    except Unreachable as error:
        if named_url:
            raise
        raise _no_local_server() from error
    except Refused as refusal:
        if refusal.status != 401:
            raise
        if not named_token:
            raise _no_local_server() from refusal
        raise _bad_token(f"The server at {url} does not accept the token in EDGEWEB_TOKEN.") from refusal


def _no_local_server() -> Problem:
    return problem(
        "no-server",
        "setup",
        f"No edgeweb server is running on {environment.home()}.",
        "Start one with `edgeweb up`, or set EDGEWEB_URL and EDGEWEB_TOKEN to use a remote one.",
    )


def _bad_token(cause: str) -> Problem:
    fix = "Set EDGEWEB_TOKEN to one from `edgeweb manage add_member NAME TEAM --token`, run on the server."
    return problem("not-signed-in", "request", cause, fix)
