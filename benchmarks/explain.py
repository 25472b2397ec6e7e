"""Times `edgeweb explain` on logs of 100 MB: `.venv/bin/python -m benchmarks.explain`."""

import itertools
import os
import platform
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from edgeweb.diagnosis import rules

_BYTES, _MOST_SECONDS = 100_000_000, 10


def _stamps() -> Iterator[str]:
    for number in itertools.count():
        yield f"01-02 03:{number % 60:02}:{number % 59:02}.{number % 1000:03} {number % 30_000:5} {number % 20_011:5}"


def _logcat() -> Iterator[str]:
    for number, stamp in enumerate(_stamps()):
        yield f"{stamp} \x1b[32mI\x1b[0m Scheduler: job {number * 7919:x} ended, status=0 error_count=0"


def _errors() -> Iterator[str]:
    """Words of the rules' examples in any order, which is the most work for the matcher."""
    book, chance = rules.everything(), random.Random(0)
    words = " ".join(example for rule in (*book.cause, *book.symptom) for example in rule.examples).split()
    while True:
        yield " ".join(chance.choices(words, k=12))


def _noise() -> Iterator[str]:
    """Each line must be looked at by itself, to see that it is harmless."""
    examples = [example for rule in rules.everything().noise for example in rule.examples]
    return map(" ".join, zip(_stamps(), itertools.cycle(examples), strict=False))


def _seconds(log: Path, toolkits: Path) -> float:
    started, command = time.monotonic(), [sys.executable, "-m", "edgeweb", "explain", log]
    subprocess.run(command, env=os.environ | {"EDGEWEB_TOOLKITS": str(toolkits)}, capture_output=True, check=True)
    return time.monotonic() - started


def main() -> int:
    print(f"{platform.machine()}, {os.cpu_count()} cores\n| Log | First use | Later |\n|---|---|---|")
    slowest = 0.0
    logs = {"Logcat, with colours": _logcat(), "Only errors, no two alike": _errors(), "Only harmless errors": _noise()}
    for title, lines in logs.items():
        with tempfile.TemporaryDirectory() as scratch:
            with (log := Path(scratch, "log.txt")).open("w", encoding="utf-8") as file:
                size = 0
                while size < _BYTES:
                    size += file.write(f"{next(lines)}\n")
            first, later = _seconds(log, Path(scratch)), _seconds(log, Path(scratch))
        print(f"| {title} | {first:.1f} s | {later:.1f} s |")
        slowest = max(slowest, later)
    return int(slowest > _MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
