"""A job's log is one file that only grows.

Callers write to it only inside a transaction that has updated the job's live task, which keeps writers in order.
"""

import contextlib
import mmap
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from edgeweb.common.findings import Finding, problem
from edgeweb.jobs.models import Task
from edgeweb.protocol.logs import JOB_LABEL, log_line

_READ_BYTES = 256 * 1024
_MOST_LINKED = 12


def begin(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_bytes(log_line(JOB_LABEL, text).encode())


@contextlib.contextmanager
def writing(task: Task) -> Iterator[Path]:
    """Yields a task's log for writing, and then records its length.

    A file cannot be rolled back, so this first cuts off whatever a transaction wrote that never committed.
    """
    row = Task.objects.filter(id=task.id)
    committed = row.values_list("log_end", flat=True).get()
    if committed is not None and size(task.log_path) > committed:
        os.truncate(task.log_path, committed)
    yield task.log_path
    row.update(log_end=size(task.log_path))


def note(path: Path, text: str) -> None:
    end_line(path)
    _append(path, log_line(JOB_LABEL, text).encode())


def end_line(path: Path) -> None:
    """Closes a line that an attempt left unfinished, which the next writer's would otherwise run into."""
    if size(path):
        with path.open("r+b") as log:
            log.seek(-1, os.SEEK_END)
            if log.read() != b"\n":
                log.write(b"\n")


def size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def write_at(path: Path, position: int, text: str) -> None:
    """Writes text at a position, skipping what the log already has, so that a batch sent twice appears once."""
    held = size(path) - position
    if held < 0:
        raise problem("log-gap", "bug", "A worker skipped part of its log.", "Run the job again, and report this.")
    _append(path, text.encode(errors="replace")[held:])


def with_lines(path: Path, start: int, findings: Sequence[Finding]) -> list[Finding]:
    """Returns the findings with the line numbers of their evidence or cause, searching from the byte `start`."""
    if not findings:
        return []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log:
        texts = [[text.strip() for text in each.evidence[:_MOST_LINKED] or [each.cause]] for each in findings]
        places = [{log.find(text.encode(errors="replace"), start) for text in each if text} - {-1} for each in texts]
        numbers, counted, number = {}, 0, 1
        for place in sorted(set().union(*places)):
            number += sum(
                log[at : min(at + _READ_BYTES, place)].count(b"\n") for at in range(counted, place, _READ_BYTES)
            )
            numbers[place], counted = number, place
    lines = [sorted({numbers[place] for place in each}) for each in places]
    return [finding.model_copy(update={"lines": each}) for finding, each in zip(findings, lines, strict=True)]


def _append(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("ab") as log:
        log.write(data)
