"""Reads ONNX Runtime's trace of a session."""

import collections
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from edgeweb.protocol.results import OperatorTime
from workers.backends import profiles

_KERNEL_EVENT = "_kernel_time"


class _EventDetails(BaseModel):
    op_name: str = ""
    provider: str = ""


class _Event(BaseModel):
    name: str
    dur: int = 0  # Microseconds.
    args: _EventDetails = _EventDetails()


_TRACE = TypeAdapter(list[_Event])


def cpu_times(trace: Path) -> list[OperatorTime]:
    runs: list[dict[tuple[str, str], float]] = [collections.defaultdict(float)]
    for event in _TRACE.validate_json(trace.read_bytes()):
        if event.name.endswith(_KERNEL_EVENT) and event.args.provider == "CPUExecutionProvider":
            runs[-1][event.name.removesuffix(_KERNEL_EVENT), event.args.op_name] += event.dur / 1000
        elif event.name == "model_run":
            runs.append(collections.defaultdict(float))
    return profiles.warm_medians(runs)
