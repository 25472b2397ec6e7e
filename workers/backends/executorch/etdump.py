"""Reads ETDump, ExecuTorch's profile. Its own reader needs all of PyTorch, which a device's host may not have."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from flatbuffers import number_types, table

from edgeweb.protocol.results import OperatorTime
from workers.backends import profiles
from workers.backends.qualcomm.profiles import Run
from workers.frameworks.flatbuffer_tables import root, tables, text

# The slots of fields in the tables of etdump_schema_flatcc.fbs.
_RUNS, _EVENTS, _PROFILE_EVENT = 6, 10, 4
_NAME, _INSTRUCTION, _DELEGATE_NAME, _START, _END = 4, 8, 12, 16, 18
_KERNEL, _DELEGATE = "native_call_", "DELEGATE_CALL"
# QNN's events carry a figure in place of two times, and name its unit.
_FIGURE = re.compile(r".*\((us|cycles|count|bytes)\)")
_NANOSECONDS = 1e6


@dataclass(frozen=True)
class _Event:
    name: str
    instruction: int
    within_delegate: bool
    length: int


def operator_times(path: Path) -> list[OperatorTime]:
    content = path.read_bytes()
    try:
        # It starts with its size.
        dump = root(content, 4)
        return profiles.warm_medians(_times(list(_events(run))) for run in tables(dump, _RUNS))
    except (struct.error, TypeError, IndexError) as error:
        raise ValueError(f"{path.name} is not an ETDump") from error


def _times(events: list[_Event]) -> profiles.Times:
    """Returns the time of each operator in one run.

    Events that enclose others are left out. A delegate that reports no events of its own counts as one operator.
    """
    npu = Run()
    times = npu.milliseconds
    looked_inside = False
    for event in events:
        if event.within_delegate and _FIGURE.fullmatch(event.name):
            npu.note(event.name, event.length)
        elif event.within_delegate:
            operator = event.name, re.split(r" [(#]", event.name)[0]
            times[operator] = times.get(operator, 0) + event.length / _NANOSECONDS
        elif event.name.startswith(_KERNEL):
            kind = event.name.removeprefix(_KERNEL).partition(".")[0]
            times[f"{kind}, step {event.instruction}", kind] = event.length / _NANOSECONDS
        looked_inside |= event.within_delegate
    parts = [] if looked_inside else [event for event in events if event.name == _DELEGATE]
    return times | {(f"step {part.instruction}", "Delegated part"): part.length / _NANOSECONDS for part in parts}


def _events(run: table.Table) -> Iterator[_Event]:
    for holder in tables(run, _EVENTS):
        if place := holder.Offset(_PROFILE_EVENT):
            event = table.Table(holder.Bytes, holder.Indirect(holder.Pos + place))
            start, end = (event.GetSlot(field, 0, number_types.Uint64Flags) for field in (_START, _END))
            instruction = event.GetSlot(_INSTRUCTION, -1, number_types.Int32Flags)
            inner = text(event, _DELEGATE_NAME)
            yield _Event(inner or text(event, _NAME), instruction, bool(inner), max(end - start, 0))
