"""Toolkits that are copies of the administrator's files."""

import mmap
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from workers.host.context import Context
from workers.toolkits.base import Toolkit


@dataclass(frozen=True)
class SuppliedFiles(Toolkit):
    """A copy of the administrator's files. Caches assume that a path's content never changes, and theirs might."""

    name: str
    files: Mapping[str, Path]  # By their name in the toolkit.

    def pins(self) -> object:
        return [list(self.files), fingerprint(self.files.values())]

    def install(self, folder: Path, context: Context) -> None:
        for name, source in self.files.items():
            shutil.copyfile(source, folder / name)


def fingerprint(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Returns each file's path, size and time, to detect changes without reading it."""
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.is_file()]


def mentions(library: Path, text: str) -> bool:
    """Whether the library contains `text`.

    A build option may have had no effect, so features are looked for this way.
    """
    if not library.stat().st_size:
        return False
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text.encode()) >= 0
