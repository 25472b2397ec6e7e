"""What tuning has learnt, and what the worker asks of a backend's tuner."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from edgeweb.protocol.backends import OptionValue
from workers.exchange.messages import Export

# A way to schedule a kernel. With none set, it is the default.
Knobs = dict[str, int]
# A smaller gain is within the noise of a few runs.
_WORTH_TAKING = 0.97


class Trial(BaseModel):
    kernel: str  # A hash of what it computes, and of the target.
    name: str  # In the model that it came from.
    knobs: Knobs


class Record(Trial):
    # Its time over the default's, side by side in one run. None if it did not run.
    ratio: float | None = Field(ge=0, allow_inf_nan=False)


class Records(BaseModel):
    version: Literal[1] = 1
    records: list[Record] = []

    def add(self, more: Iterable[Record]) -> None:
        """Adds records. A later record of the same trial replaces the earlier one."""
        merged = {(each.kernel, *sorted(each.knobs.items())): each for each in (*self.records, *more)}
        self.records = list(merged.values())

    def among(self, candidates: Mapping[str, list[Knobs]]) -> "Records":
        """Returns the records of these knobs, by kernel. An earlier release may have tried tiles that are too large."""
        return Records(records=[each for each in self.records if each.knobs in candidates.get(each.kernel, ())])

    def best(self) -> dict[str, Record]:
        """Returns the fastest record of each kernel that some trial made faster."""
        gains = [each for each in self.records if each.ratio is not None and each.ratio < _WORTH_TAKING]
        return {each.kernel: each for each in sorted(gains, key=lambda each: -(each.ratio or 0))}


class TuneRequest(BaseModel):
    kernels: Path  # What the exporter left for the tuner.
    options: dict[str, OptionValue]
    records: Records
    # With no trials to make, it builds the model from the best records.
    trials: int = 0
    milliseconds: dict[str, float] = {}  # By a kernel's name, in the default build.


class Tuned(Export):
    # By their names in the profile. A kernel's default is among them, with no knobs.
    trials: dict[str, Trial] = {}
