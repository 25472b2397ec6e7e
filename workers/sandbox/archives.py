"""Unpacks untrusted archives within bounds. Call it only from a sandboxed program.

No member is written under a name of its own choosing: each gets a number, and keeps its name only as a label.
"""

import bz2
import contextlib
import gzip
import lzma
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

from edgeweb.common.files import is_inside
from edgeweb.common.findings import Problem, problem
from edgeweb.common.units import format_size
from edgeweb.modelfiles import formats
from edgeweb.modelfiles.sniffing import container_of, decompressed_name, is_litter

_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_BLOCK_BYTES = 1 << 20
# Small files can compress very well, and cannot do harm.
_ALWAYS_ALLOWED_BYTES = 256_000_000


class Bounds(BaseModel):
    size: int
    expansion: float
    members: int


@dataclass(frozen=True)
class Member:
    name: str  # As the user knows it.
    path: Path


class Unpacker:
    """Unpacks archives. All that one instance unpacks counts against the same bounds, however they are nested."""

    def __init__(self, folder: Path, bounds: Bounds, uploaded: list[Member]) -> None:
        self._folder = folder
        self._bounds = bounds
        packed = sum(member.path.stat().st_size for member in uploaded)
        self._allowed = min(bounds.size, max(int(packed * bounds.expansion), _ALWAYS_ALLOWED_BYTES))
        self._bytes = self._members = self._written = 0
        folder.mkdir(exist_ok=True)

    def unpack(self, archive: Member) -> list[Member]:
        """Returns the archive's members. A file that is not an archive is returned as it is."""
        kind = container_of(archive.path)
        with _explaining(archive.name):
            if kind in _DECOMPRESSORS:
                with _DECOMPRESSORS[kind](archive.path) as content:
                    plain = self._write(decompressed_name(archive.name), content, archive.name)
                if container_of(plain.path) != "tar":
                    return [plain]
                # Its members take its place.
                self._bytes -= plain.path.stat().st_size
                members = list(self._untar(plain))
                plain.path.unlink()
                return members
            return list(self._unzip(archive) if kind == "zip" else self._untar(archive) if kind else [archive])

    def names_in_zip(self, archive: Member) -> list[str]:
        """Lists a zip's members, and refuses one that declares too much before any member is opened."""
        with _explaining(archive.name), zipfile.ZipFile(archive.path) as opened:
            entries = opened.infolist()
            self._require_room(archive.name, sum(entry.file_size for entry in entries), len(entries))
            return opened.namelist()

    def _unzip(self, archive: Member) -> Iterator[Member]:
        self.names_in_zip(archive)
        with zipfile.ZipFile(archive.path) as opened:
            for entry in opened.infolist():
                name = self._admit(entry.filename, archive.name)
                if name and not entry.filename.endswith(("/", "\\")) and not stat.S_ISLNK(entry.external_attr >> 16):
                    with opened.open(entry) as content:
                        yield self._write(name, content, archive.name)

    def _untar(self, archive: Member) -> Iterator[Member]:
        with tarfile.open(archive.path, "r:") as opened:
            for entry in opened:
                name = self._admit(entry.name, archive.name)
                if name and entry.isfile() and (content := opened.extractfile(entry)):
                    self._require_room(archive.name, entry.size, 0)
                    yield self._write(name, content, archive.name)

    def _admit(self, raw_name: str, archive: str) -> str | None:
        self._require_room(archive, 0, 1)
        self._members += 1
        name = posixpath.normpath(raw_name.replace("\\", "/").encode(errors="replace").decode())
        if name == "." or is_litter(name):
            return None
        if not is_inside(name):
            cause = f"{archive} has a member, {name[:200]!r}, whose path leads outside the archive."
            raise problem("unsafe-path", "model", cause, "Pack it again from inside its own folder.")
        return name

    def _write(self, name: str, content: IO[bytes], archive: str) -> Member:
        self._written += 1
        member = Member(name, self._folder / str(self._written))
        with member.path.open("wb") as file:
            while block := content.read(_BLOCK_BYTES):
                self._require_room(archive, len(block), 0)
                self._bytes += file.write(block)
        return member

    def _require_room(self, archive: str, size: int, members: int) -> None:
        if self._members + members > self._bounds.members:
            raise _too_much(archive, f"has more than {self._bounds.members:,} members", "EDGEWEB_MAX_MEMBERS")
        if self._bytes + size > self._allowed:
            setting = "EDGEWEB_MAX_UPLOAD" if self._allowed == self._bounds.size else "EDGEWEB_MAX_EXPANSION"
            raise _too_much(archive, f"unpacks to more than {format_size(self._allowed)}", setting)


def _too_much(archive: str, excess: str, setting: str) -> Problem:
    fix = f"Pack only what the model needs, or ask the administrator to raise {setting} on the worker."
    return problem("archive-too-large", "model", f"{archive} {excess}.", fix)


@contextlib.contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, tarfile.ReadError) as error:
        raise formats.truncated(name, "the archive ends too soon") from error
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        RuntimeError,
        ValueError,
        OSError,
    ) as error:
        if "not a zip file" in str(error):
            raise formats.truncated(name, "it begins as a zip, and lacks the index that ends one") from error
        cause = f"{name} is a damaged or encrypted archive."
        fix = "Pack or download it again, without a password."
        raise problem("damaged-archive", "model", cause, fix, [str(error)[:300]]) from error
