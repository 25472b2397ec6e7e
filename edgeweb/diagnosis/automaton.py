"""Many patterns, matched together in one pass.

Hyperscan never backtracks, so no rule and no log can make matching more than linear.
"""

import contextlib
import functools
import hashlib
import platform
import uuid
from collections.abc import Sequence
from typing import Any

import hyperscan

from edgeweb.common import environment

_FLAGS = hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_MULTILINE | hyperscan.HS_FLAG_SINGLEMATCH


class Automaton:
    """A compiled set of patterns. Only one thread may use an instance."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._database = _database(tuple(patterns))
        self._scratch = hyperscan.Scratch(self._database)

    def ends_in(self, text: bytes) -> dict[int, int]:
        """Returns where each pattern's first match ends, by the pattern's index."""
        ends: dict[int, int] = {}
        self._database.scan(text, _note, context=ends, scratch=self._scratch)
        return ends


def _note(index: int, start: int, end: int, flags: int, ends: dict[int, int]) -> None:
    ends[index] = end


@functools.cache
def _database(patterns: tuple[str, ...]) -> Any:
    """Compiles the patterns. That takes seconds, so the result is cached in the toolkits folder if possible."""
    key = repr([patterns, _FLAGS, platform.machine()])
    path = environment.toolkits() / "rules" / hashlib.sha256(key.encode()).hexdigest()[:24]
    with contextlib.suppress(OSError, hyperscan.error):
        database = hyperscan.loadb(path.read_bytes(), hyperscan.HS_MODE_BLOCK)
        hyperscan.Scratch(database)  # One from another release, or for a CPU with more instructions, is refused.
        return database
    database = hyperscan.Database()
    database.compile([pattern.encode() for pattern in patterns], ids=list(range(len(patterns))), flags=_FLAGS)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        (partial := path.with_suffix(f".{uuid.uuid4().hex}")).write_bytes(hyperscan.dumpb(database))
        partial.replace(path)
    return database
