"""Which jobs and model versions have used each item of a team's cache. An item may stay only while one of them exists.

A record that is lost or cannot be written therefore costs only a cache miss.
"""

import collections
import contextlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

# For each team. What only older ones used leaves the cache.
_MOST_RECORDS = 5000
_NAME = re.compile(r"(job|version)-(\d+)")


class CacheUsage:
    """A record is a file named as `job-12` or `version-3`, with an item's path in the team's folder on each line."""

    def __init__(self, home: Path) -> None:
        self._records = home / "usage"
        self._caches = home / "teams"
        self._open: collections.Counter[Path] = collections.Counter()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def recording(self, team: str, name: str) -> Iterator[Callable[[Path], None]]:
        """Gives a function that notes the use of an item."""
        record, cache = self._records / team / name, self._caches / team

        def note(item: Path) -> None:
            if item.is_relative_to(cache):
                self._append(record, f"{item.relative_to(cache)}\n")

        with self._lock:
            self._open[record] += 1
        self._append(record, "")
        try:
            yield note
        finally:
            with self._lock:
                self._open -= collections.Counter([record])

    def teams(self) -> set[str]:
        """All that this worker has served."""
        return {path.name for folder in (self._records, self._caches) for path in folder.glob("*")}

    def ids(self, team: str, kind: str) -> list[int]:
        found = (_NAME.fullmatch(path.name) for path in self._records.glob(f"{team}/*"))
        return [int(name[2]) for name in found if name and name[1] == kind]

    def items(self, team: str) -> set[Path]:
        lines: set[str] = set()
        for record in self._records.glob(f"{team}/*"):
            with contextlib.suppress(FileNotFoundError):
                lines.update(record.read_text(errors="replace").splitlines())
        return {self._caches / team / line for line in lines}

    def forget(self, team: str, names: Iterable[str]) -> bool:
        """Deletes the named records. Returns False if one stays because its task is still running.

        That can happen on a worker that lost contact with the server.
        """
        records = {self._records / team / name for name in names}
        with self._lock:
            for record in records - self._open.keys():
                record.unlink(missing_ok=True)
            return records.isdisjoint(self._open)

    def forget_oldest(self, team: str) -> None:
        records = sorted(self._records.glob(f"{team}/*"), key=lambda record: record.stat().st_mtime_ns)
        self.forget(team, [record.name for record in records[:-_MOST_RECORDS]])

    @staticmethod
    def _append(record: Path, text: str) -> None:
        with contextlib.suppress(OSError):
            record.parent.mkdir(parents=True, exist_ok=True)
            with record.open("a") as file:
                file.write(text)
