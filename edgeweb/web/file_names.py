"""The names under which a browser saves files."""

import re
from collections.abc import Iterable

# A file system takes 255 bytes, and a letter may take four.
_MOST_BYTES_OF_PART, _MOST_BYTES = 60, 150


def stem(parts: Iterable[str]) -> str:
    """Joins people's own text into a name that every system takes. What tells files apart should come last."""
    words = (re.sub(r"[\W_]+", "-", part).encode()[:_MOST_BYTES_OF_PART].decode(errors="ignore") for part in parts)
    joined = "-".join(filter(None, (word.strip("-") for word in words)))
    return joined.encode()[-_MOST_BYTES:].decode(errors="ignore").lstrip("-")
