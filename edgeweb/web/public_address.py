"""The address at which people reach a server that stands behind a proxy."""

import contextlib
from urllib.parse import SplitResult, urlsplit

from edgeweb.common import environment
from edgeweb.common.findings import problem

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")


def from_environment() -> SplitResult | None:
    if not (url := environment.text("EDGEWEB_PUBLIC_URL").rstrip("/").lower()):
        return None
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        is_bare = url == f"{parts.scheme}://{parts.netloc}" and "@" not in url and url.isascii()
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_bare:
            return parts
    raise problem(
        "bad-setting",
        "setup",
        "EDGEWEB_PUBLIC_URL is not the address of a whole site.",
        "Set it as in https://edgeweb.example.com, with no path, or unset it.",
    )


def as_host(name: str) -> str:
    """An IPv6 address takes brackets in a URL and in a Host header."""
    return f"[{name}]" if ":" in name else name
