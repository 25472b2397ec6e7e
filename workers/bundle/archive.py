"""Packs the folder that runs on a device into the archive that a user downloads.

The gzip stream is written here, in blocks that are compressed apart. Weights are most of a bundle, and gzip would
spend seconds on them for nothing. A runtime's libraries are the same in every bundle, so their blocks are reused.

A file therefore has the same bytes in every archive that holds it. Each large one is a piece of its own, which the
server stores once for all of a team's bundles.
"""

import functools
import hashlib
import itertools
import struct
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from edgeweb.common.files import MAX_PIECES, FilePiece
from workers.backends.runtime import LIBRARIES
from workers.cache import hashes
from workers.host.context import Context
from workers.runner import protocol

ARCHIVE, REPLAY = "bundle.tar.gz", "replay.sh"

_BLOCK_BYTES = 1 << 20
_SAMPLE_BYTES = 16_384
_WORTHWHILE_RATIO = 0.85
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_PIECES = TypeAdapter(list[FilePiece])
# Below this, a piece's requests, row and disk block cost more than sharing it saves.
_SMALLEST_PIECE = 32_000
_LIBRARIES_REMEMBERED, _LARGEST_REMEMBERED = 8, 40_000_000


class _Block(NamedTuple):
    plain: bytes
    deflated: bytes


def is_program(name: str, command: Sequence[str]) -> bool:
    return name in (command[0], protocol.PROGRAM, REPLAY)


def pack(archive: Path, files: Mapping[str, Path], command: Sequence[str], context: Context) -> None:
    """Writes the archive, and beside it the list of its pieces. The same files always give the same bytes."""
    pieces = []
    with archive.open("wb") as file:
        for blocks in _gzip(_tar(files, command)):
            start, hasher = file.tell(), hashlib.sha256()
            for block in blocks:
                context.check()
                file.write(block)
                hasher.update(block)
            pieces.append(FilePiece(sha256=hasher.hexdigest(), start=start, stop=file.tell()))
    _list_beside(archive).write_bytes(_PIECES.dump_json(pieces))


def compress_ahead(files: Mapping[str, Path], context: Context) -> None:
    """Compresses the libraries among these files, for a `pack` that will follow."""
    libraries = [path for name, path in files.items() if _is_remembered(name, path)]
    for path in libraries[:_LIBRARIES_REMEMBERED]:
        context.check()
        _deflated_library(path, hashes.of(path))


def pieces_of(archive: Path) -> list[FilePiece]:
    return _PIECES.validate_json(_list_beside(archive).read_bytes())


def _list_beside(archive: Path) -> Path:
    return archive.with_name(f"{archive.name}.pieces")


def _gzip(pieces: Sequence[Iterable[_Block]]) -> Iterator[Iterator[bytes]]:
    """Puts gzip's header into the first piece, and its trailer into the last. Each must be read before the next."""
    checksum = size = 0

    def written(place: int) -> Iterator[bytes]:
        nonlocal checksum, size
        if place == 0:
            yield _GZIP_HEADER
        for block in pieces[place]:
            checksum, size = zlib.crc32(block.plain, checksum), size + len(block.plain)
            yield block.deflated
        if place == len(pieces) - 1:
            last_block = zlib.compressobj(wbits=-zlib.MAX_WBITS).flush()
            yield last_block + struct.pack("<II", checksum, size % 2**32)

    return map(written, range(len(pieces)))


def _tar(files: Mapping[str, Path], command: Sequence[str]) -> list[Iterable[_Block]]:
    """Returns the pieces: each large file alone, and the small ones between them together."""
    sizes = {name: path.stat().st_size for name, path in sorted(files.items())}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[: (MAX_PIECES - 1) // 2]
    apart = {name for name in largest if sizes[name] >= _SMALLEST_PIECE}
    members = [(name if name in apart else "", _member(name, files[name], command)) for name in sizes]
    members.append(("", _compressed([bytes(tarfile.RECORDSIZE)])))
    runs = itertools.groupby(members, key=lambda member: member[0])
    return [itertools.chain(*(blocks for _, blocks in run)) for _, run in runs]


def _member(name: str, path: Path, command: Sequence[str]) -> Iterator[_Block]:
    member = tarfile.TarInfo(f"bundle/{name}")
    member.size, member.mode = path.stat().st_size, 0o755 if is_program(name, command) else 0o644
    yield from _compressed([member.tobuf(tarfile.GNU_FORMAT)])
    if _is_remembered(name, path):
        yield from map(_Block, _content(path), _deflated_library(path, hashes.of(path)))
    else:
        yield from _compressed(_content(path))
    yield from _compressed([bytes(-member.size % tarfile.BLOCKSIZE)])


def _is_remembered(name: str, path: Path) -> bool:
    return name.startswith(f"{LIBRARIES}/") and _BLOCK_BYTES < path.stat().st_size <= _LARGEST_REMEMBERED


@functools.lru_cache(_LIBRARIES_REMEMBERED)
def _deflated_library(path: Path, sha256: str) -> list[bytes]:
    """Returns a library's compressed blocks.

    `sha256` is only part of the cache key, so that a file that has changed is compressed again.
    """
    return [block.deflated for block in _compressed(_content(path))]


def _content(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def _compressed(blocks: Iterable[bytes]) -> Iterator[_Block]:
    for block in blocks:
        sample = block[len(block) // 2 :][:_SAMPLE_BYTES]
        level = 1 if len(zlib.compress(sample, 1)) < len(sample) * _WORTHWHILE_RATIO else 0
        deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
        # After such a flush, a stream can go on with another deflater's output.
        yield _Block(block, deflater.compress(block) + deflater.flush(zlib.Z_SYNC_FLUSH))
