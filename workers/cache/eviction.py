"""Keeps a worker's cache entries and fetched files within a size, dropping the least recently used first."""

import collections
import contextlib
import os
import shutil
import stat
import threading
import time
import uuid
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.cache.entries import HASHES, LOCK, remove

Inode = tuple[int, int]

# On a disk with less than this free, entries go even though they are within their limit.
_SPARE_BYTES = 200_000_000
# A trim reads every item. The pause after it is this many times as long, which bounds its share of a core.
_TRIM_PAUSES = 30


@dataclass(frozen=True)
class _Item:
    path: Path
    last_use: int
    sizes: dict[Inode, int]


class Evictor:
    """An item is a file or a folder in one of the `folders`, which are patterns under `home`.

    A home has one worker, so this process alone knows what is in use.
    """

    def __init__(self, home: Path, folders: Sequence[str], limit: int) -> None:
        self._home = home
        self._folders = folders
        self._limit = limit
        self._held: collections.Counter[Path] = collections.Counter()
        self._lock = threading.Lock()
        self._trimming = threading.Lock()
        self._awaiting_trim = threading.Lock()
        self._pacing = threading.Lock()
        self._trim_at = 0.0

    @contextlib.contextmanager
    def holding(self) -> Iterator[Callable[[Path], None]]:
        """Yields a function that protects an item from eviction until the block ends.

        Call that function before checking whether the item exists.
        """
        own: collections.Counter[Path] = collections.Counter()

        def hold(path: Path) -> None:
            with self._lock:
                own[path] += 1
                self._held[path] += 1

        try:
            yield hold
        finally:
            with self._lock:
                # Marked in reverse, so that an entry is evicted before the entries that it was made from.
                for path in reversed(own):
                    _mark_used(path)
                self._held -= own

    def clear_leftovers(self) -> None:
        """Removes the half-made and half-removed items of a worker that was killed. Call it only while no task runs."""
        for path in self._listed("*.partial"):
            remove(path)

    def trim_when_due(self, stop: threading.Event) -> int:
        """Waits for the next trim and makes it. If another thread already waits, it returns 0 at once."""
        if shutil.disk_usage(self._home).free < _SPARE_BYTES:
            return self.trim()  # A job that met the full disk is about to be tried again.
        if not self._awaiting_trim.acquire(blocking=False):
            return 0
        # The pause is not known until the trim before it has ended.
        with self._pacing:
            stopped = stop.wait(self._trim_at - time.monotonic())
            self._awaiting_trim.release()
            if stopped:
                return 0
            started = time.thread_time()
            freed = self.trim()
            self._trim_at = time.monotonic() + (time.thread_time() - started) * _TRIM_PAUSES
        return freed

    def trim(self) -> int:
        """Evicts the least recently used items until the cache is within its limit. Returns the bytes freed."""
        with self._trimming:
            items = sorted(self._items(self._home), key=lambda item: item.last_use)
            # A fetched file and an entry are often links to one file, which takes its space until both have gone.
            links = collections.Counter(inode for item in items for inode in item.sizes)
            total = sum({inode: size for item in items for inode, size in item.sizes.items()}.values())
            limit, freed = min(self._limit, total + shutil.disk_usage(self._home).free - _SPARE_BYTES), 0
            for item in items:
                if total - freed > limit and self._evict(item):
                    links.subtract(item.sizes.keys())
                    freed += sum(size for inode, size in item.sizes.items() if not links[inode])
            return freed

    def keep_only(self, folder: Path, used: Callable[[], Container[Path]]) -> bool:
        """Evicts the other items in `folder`. False if a task held one of them."""
        with self._trimming:
            # Listed first, so that an item which a task takes after `used` has answered has a newer last use.
            items = list(self._items(folder))
            kept = used()
            evicted = [self._evict(item) for item in items if item.path not in kept]
        return all(evicted)

    def _listed(self, pattern: str) -> list[Path]:
        return [path for shelf in self._folders for path in self._home.glob(f"{shelf}/{pattern}")]

    def _items(self, folder: Path) -> Iterator[_Item]:
        for path in self._listed("*"):
            # Locks, lists of hashes and what is still being made, have a suffix.
            if not path.suffix and path.is_relative_to(folder):
                with contextlib.suppress(OSError):
                    yield _Item(path, _last_use(path), _sizes(path))

    def _evict(self, item: _Item) -> bool:
        # Renamed first, so that no task finds half an entry.
        doomed = item.path.with_name(f"{uuid.uuid4().hex}.partial")
        try:
            with self._lock:
                if self._held[item.path] or _last_use(item.path) != item.last_use:
                    return False
                item.path.rename(doomed)
                for suffix in (LOCK, HASHES):
                    item.path.with_suffix(suffix).unlink(missing_ok=True)
        except OSError:
            return False
        remove(doomed)
        return True


def _mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        now = time.time_ns()
        os.utime(path, ns=(now, now if path.is_dir() else path.stat().st_mtime_ns))


def _last_use(path: Path) -> int:
    """Returns a folder's modification time or a file's access time.

    Listing a folder changes its access time, and changing a file's modification time would invalidate its cached hash.
    """
    status = path.stat()
    return status.st_mtime_ns if stat.S_ISDIR(status.st_mode) else status.st_atime_ns


def _sizes(path: Path) -> dict[Inode, int]:
    statuses = (each.lstat() for each in (path, *path.rglob("*")))
    return {(each.st_dev, each.st_ino): each.st_size for each in statuses if stat.S_ISREG(each.st_mode)}
