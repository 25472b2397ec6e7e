"""Extracts the logs from a compressed file or an archive. No member is written to disk under its own name."""

import bz2
import contextlib
import gzip
import lzma
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from edgeweb.common.findings import Problem, problem
from edgeweb.common.units import format_size
from edgeweb.modelfiles import sniffing

MOST_BYTES = 1_000_000_000
_MOST_MEMBERS, _DEEPEST_NESTING = 1000, 4
_IN_MEMORY_BYTES, _BLOCK_BYTES = 1 << 24, 1 << 20
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
# Python decompresses a zip's other methods without a bound on memory.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (EOFError, OSError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.error, tarfile.TarError)


def unreadable(name: str, predicate: str, fix: str = "Give the log as plain text.") -> Problem:
    return problem("log-unreadable", "request", f"{name} {predicate}.", fix)


class Unpacker:
    """Unpacks nested archives. At each depth, the total unpacked size is limited to `most_bytes`."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._bytes = [0] * _DEEPEST_NESTING
        self._members = 0

    def logs(self, file: IO[bytes], name: str, depth: int = 0) -> Iterator[tuple[str, IO[bytes]]]:
        """Yields the name and content of each log in a seekable file. Each is closed when the next is requested."""
        kind = sniffing.container_in(file.read(sniffing.HEAD_BYTES))
        file.seek(0)
        if kind is None:
            yield name, file
            return
        if depth == _DEEPEST_NESTING:
            raise unreadable(name, f"is packed more than {_DEEPEST_NESTING} times over")
        try:
            for inner_name, content in self._members_of(kind, file, name):
                with content, spooled() as plain:
                    self._copy(content, plain, name, depth)
                    yield from self.logs(plain, inner_name, depth + 1)
        except _DAMAGE as error:
            fix = "Copy it again, or unpack it yourself and give the log."
            raise unreadable(name, f"is a damaged, truncated or encrypted {kind} file", fix) from error

    def _members_of(self, kind: str, file: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
        if kind in _DECOMPRESSORS:
            yield name, _DECOMPRESSORS[kind](file)
        elif kind == "zip":
            with zipfile.ZipFile(file) as zipped:
                for entry in zipped.infolist():
                    if self._admit(entry.filename, name) and not entry.is_dir():
                        if entry.compress_type not in _ZIP_METHODS:
                            raise unreadable(name, "is a zip that is compressed by another method than deflate")
                        yield _printable(entry.filename), zipped.open(entry)
        else:
            with tarfile.open(fileobj=file, mode="r:") as tarred:
                for member in tarred:
                    if self._admit(member.name, name) and member.isfile() and (content := tarred.extractfile(member)):
                        yield _printable(member.name), content

    def _admit(self, member: str, archive: str) -> bool:
        self._members += 1
        if self._members > _MOST_MEMBERS:
            raise _too_large(f"{archive} holds more than {_MOST_MEMBERS:,} files.")
        return not sniffing.is_litter(member)

    def _copy(self, content: IO[bytes], plain: IO[bytes], archive: str, depth: int) -> None:
        while block := content.read(_BLOCK_BYTES):
            self._bytes[depth] += plain.write(block)
            if self._bytes[depth] > self._most_bytes:
                raise _too_large(f"{archive} unpacks to more than {format_size(self._most_bytes)}.")
        plain.seek(0)


@contextlib.contextmanager
def spooled() -> Iterator[IO[bytes]]:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
        yield file


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name[:200])


def _too_large(cause: str) -> Problem:
    return problem("log-too-large", "request", cause, "Unpack it yourself, and run `edgeweb explain LOG` on the log.")
