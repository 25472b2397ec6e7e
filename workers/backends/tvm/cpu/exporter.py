"""Sandboxed programs that compile and tune a model for a CPU."""

from collections.abc import Mapping
from typing import Any

import tvm

from edgeweb.protocol.backends import OptionValue
from workers.backends.tvm.compiler import packing, tuner
from workers.backends.tvm.compiler.cpu_schedule import CpuSchedule
from workers.backends.tvm.compiler.generator import Generator
from workers.exchange.messages import Export, ExportRequest
from workers.exchange.tuning import Tuned, TuneRequest

# By a feature of the CPU: the floats in a tile's row, and in as much of a tile as its vector registers hold.
_TILES = {"avx512f": (32, 448), "avx2": (16, 112), "sse2": (8, 48)}
_NEON_TILE = (16, 112)


class _Cpu(Generator):
    device_type = 1

    def __init__(self, options: Mapping[str, OptionValue]) -> None:
        super().__init__(options)
        self.target = tvm.target.Target(self.host)
        is_x86 = str(options["triple"]).startswith("x86")
        present = [name for name in _TILES if is_x86 and tvm.target.codegen.target_has_features(name, self.target)]
        self._lanes, accumulators = _TILES[present[0]] if present else _NEON_TILE
        self.schedule = CpuSchedule(self._lanes, accumulators)

    def legalizers(self) -> dict[str, Any]:
        return packing.legalizers(self._lanes)


def export(request: ExportRequest) -> Export:
    return _Cpu(request.options).export(request)


def tune(request: TuneRequest) -> Tuned:
    return tuner.tune(_Cpu(request.options), request)
