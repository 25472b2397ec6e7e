"""Parts of a log of any length. A line is known by the offset of its first byte, so no index has to be kept."""

from collections.abc import Collection, Iterator
from pathlib import Path

from edgeweb.jobs.logfiles import logs

# Several screens of lines, and few enough to lay out between two frames.
WINDOW_BYTES = 32 * 1024
_BLOCK_BYTES = 256 * 1024


def lines_from(path: Path, offset: int, size: int) -> bytes:
    """Returns the whole lines that cover the next `size` bytes, or as many as have been written."""
    if offset >= logs.size(path):
        return b""
    with path.open("rb") as log:
        log.seek(offset)
        block = log.read(size) + log.readline()
    return block[: block.rfind(b"\n") + 1]


def start_of_line(path: Path, offset: int) -> int:
    """Returns the offset at which the line that holds this byte begins."""
    end = min(offset, logs.size(path))
    while end > 0:
        start = max(end - WINDOW_BYTES, 0)
        with path.open("rb") as log:
            log.seek(start)
            if (newline := log.read(end - start).rfind(b"\n")) >= 0:
                return start + newline + 1
        end = start
    return 0


def window(path: Path, around: int) -> tuple[int, bytes]:
    """Returns the offset of the first of the lines around a byte, and those lines."""
    wanted = max(min(around - WINDOW_BYTES // 2, logs.size(path) - WINDOW_BYTES), 0)
    start = start_of_line(path, wanted)
    return start, lines_from(path, start, wanted - start + WINDOW_BYTES)


def offsets_of(path: Path, numbers: Collection[int]) -> list[int]:
    """Returns the offsets of these lines, which count from 1. A line that the log lacks is left out."""
    found, first, wanted = [], 1, sorted({number for number in numbers if number > 0}, reverse=True)
    for start, block in _blocks(path):
        if not wanted:
            break
        count = block.count(b"\n")
        while wanted and wanted[-1] < first + count:
            found.append(start + len(block) - len(block.split(b"\n", wanted.pop() - first)[-1]))
        first += count
    return found


def search(path: Path, text: str) -> Iterator[int]:
    """Yields the offset of each line that has the text, in any letter case."""
    fold = bytes.lower if text.isascii() else _fold_any_script
    needle = fold(text.encode(errors="replace"))
    for start, block in _blocks(path):
        if needle not in (folded := fold(block)):
            continue
        # Folding can change a line's length.
        for line, folded_line in zip(block.split(b"\n")[:-1], folded.split(b"\n"), strict=False):
            if needle in folded_line:
                yield start
            start += len(line) + 1


def _fold_any_script(text: bytes) -> bytes:
    return text.decode(errors="replace").casefold().encode()


def _blocks(path: Path) -> Iterator[tuple[int, bytes]]:
    start = 0
    while block := lines_from(path, start, _BLOCK_BYTES):
        yield start, block
        start += len(block)
