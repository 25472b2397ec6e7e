"""Packs the folder that runs on a device into the archive that a user downloads."""

import contextlib
import struct
import tarfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from workers.host.context import Context
from workers.runner import protocol

ARCHIVE, REPLAY = "bundle.tar.gz", "replay.sh"

_BLOCK_BYTES = 1 << 20
_SAMPLE_BYTES = 16_384
_WORTHWHILE_RATIO = 0.85
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


def is_program(name: str, command: Sequence[str]) -> bool:
    return name in (command[0], protocol.PROGRAM, REPLAY)


def pack(archive: Path, files: Mapping[str, Path], command: Sequence[str], context: Context) -> None:
    """Writes the archive. The same files always give the same bytes."""
    with (
        archive.open("wb") as raw,
        contextlib.closing(_Gzip(raw)) as compressed,
        tarfile.open(fileobj=compressed, mode="w|", format=tarfile.GNU_FORMAT, bufsize=_BLOCK_BYTES) as tar,  # type: ignore[call-overload]
    ):
        tar.copybufsize = _BLOCK_BYTES
        for name, path in sorted(files.items()):
            context.check()
            member = tarfile.TarInfo(f"bundle/{name}")
            member.size, member.mode = path.stat().st_size, 0o755 if is_program(name, command) else 0o644
            with path.open("rb") as content:
                tar.addfile(member, content)


class _Gzip:
    """A gzip writer that leaves blocks uncompressed if they would hardly shrink.

    Weights are most of a bundle, and gzip would spend seconds on them.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._checksum, self._size = file, 0, 0
        file.write(_GZIP_HEADER)

    def write(self, block: bytes) -> None:
        sample = block[len(block) // 2 :][:_SAMPLE_BYTES]
        level = 1 if len(zlib.compress(sample, 1)) < len(sample) * _WORTHWHILE_RATIO else 0
        deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
        # After such a flush, a stream can go on with another deflater's output.
        self._file.write(deflater.compress(block) + deflater.flush(zlib.Z_SYNC_FLUSH))
        self._checksum, self._size = zlib.crc32(block, self._checksum), self._size + len(block)

    def close(self) -> None:
        last_block = zlib.compressobj(wbits=-zlib.MAX_WBITS).flush()
        self._file.write(last_block + struct.pack("<II", self._checksum, self._size % 2**32))
