"""The address at which people reach a server that stands behind a proxy."""

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")


def as_host(name: str) -> str:
    """Returns a name or address as a URL's host, which puts an IPv6 address in brackets."""
    return f"[{name}]" if ":" in name else name
