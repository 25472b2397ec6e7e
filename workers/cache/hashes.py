"""Caches the hashes of files until they are written to, so that checking a cache entry costs little."""

import contextlib
from pathlib import Path

from edgeweb.common.hashing import sha256_of

_MOST_REMEMBERED = 50_000

_Stamp = tuple[int, int, int, int]
# The path shows that the inode has not gone to another file since. Links to one file share its hash.
_known: dict[_Stamp, tuple[Path, str]] = {}


def of(path: Path) -> str:
    stamp = _stamp(path)
    with contextlib.suppress(KeyError, OSError):
        hashed_path, sha256 = _known[stamp]
        if _stamp(hashed_path) == stamp:
            return sha256
    return _remember(stamp, path, sha256_of(path))


def readable(path: Path) -> str | None:
    """Returns the file's hash, or None if it is missing or cannot be read."""
    try:
        return of(path)
    except OSError:
        return None


def remember(path: Path, sha256: str) -> None:
    _remember(_stamp(path), path, sha256)


def forget() -> None:
    """Forgets all hashes, since a failing disk can change a file's bytes without changing its time."""
    _known.clear()


def _remember(stamp: _Stamp, path: Path, sha256: str) -> str:
    if len(_known) >= _MOST_REMEMBERED:
        forget()
    _known[stamp] = path, sha256
    return sha256


def _stamp(path: Path) -> _Stamp:
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
