"""The address at which people reach a server that stands behind a proxy."""

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")


def as_host(name: str) -> str:
    """An IPv6 address takes brackets in a URL and in a Host header."""
    return f"[{name}]" if ":" in name else name
