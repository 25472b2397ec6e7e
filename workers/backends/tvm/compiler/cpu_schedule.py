"""The schedule of a CPU's kernels. TVM's own, untuned, is dozens of times slower than ONNX Runtime.

A reduction keeps a tile of its result in vector registers: `rows` of the last axis but one, by `lanes` of the last.
"""

import itertools
from typing import Any

from tvm import s_tir

from workers.backends.tvm.compiler import blocks
from workers.backends.tvm.compiler.blocks import Nest
from workers.exchange.tuning import Knobs

_MOST_ROWS = 14
_LANES = (32, 16, 8, 4)


class CpuSchedule:
    def __init__(self, lanes: int, accumulators: int, *, parallel: bool = True) -> None:
        """Takes two sizes in floats: the widest row of a tile, and a whole tile that leaves registers for operands."""
        self.lanes, self._accumulators, self._parallel = lanes, accumulators, parallel

    def candidates(self, function: Any) -> list[Knobs]:
        """Returns the knob settings for tuning to try, the most promising first."""
        nest = blocks.heaviest(blocks.nests(s_tir.Schedule(function)) or [])
        if nest is None:
            return []
        lanes = [each for each in _LANES if each <= self.lanes and nest.sizes[-1] % each == 0][:2] or [
            self._lanes(nest)
        ]
        tiles = itertools.product(blocks.divisors(nest.sizes[-2], _MOST_ROWS), lanes, (0, 1), (1, 4))
        ordered = sorted(tiles, key=lambda tile: abs(tile[0] * tile[1] - self._accumulators))
        return [dict(zip(("rows", "lanes", "rows_outside", "unroll"), tile, strict=True)) for tile in ordered]

    def apply(self, function: Any, knobs: Knobs) -> Any:
        """Schedules a kernel. Empty knobs give the default. Returns None for a kernel that is best left alone."""
        schedule = s_tir.Schedule(function)
        blocks.inline_elementwise(schedule, keep_padding=True)
        if (nests := blocks.nests(schedule)) is None:
            return None
        heaviest, done = blocks.heaviest(nests), set()
        for nest in nests:
            if nest.reducing and len(nest.spatial) >= 2:
                epilogue = blocks.epilogue_of(schedule, nest, nests)
                self._tile(schedule, nest, epilogue, knobs if nest is heaviest else {})
                done |= {epilogue.name} if epilogue else set()
            elif self._parallel and not nest.reducing and len(nest.spatial) >= 2 and nest.name not in done:
                schedule.parallel(schedule.fuse(*nest.spatial[:-1]))
        return schedule.mod["main"]

    def _lanes(self, nest: Nest) -> int:
        whole = [each for each in _LANES if each <= self.lanes and nest.sizes[-1] % each == 0]
        return whole[0] if whole else blocks.divisors(nest.sizes[-1], self.lanes)[0]

    def _tile(self, schedule: Any, nest: Nest, epilogue: Nest | None, knobs: Knobs) -> None:
        lanes = knobs.get("lanes") or self._lanes(nest)
        rows = knobs.get("rows") or blocks.divisors(nest.sizes[-2], min(self._accumulators // lanes, _MOST_ROWS))[0]
        lane_blocks, lane = schedule.split(nest.spatial[-1], [None, lanes])
        row_blocks, row = schedule.split(nest.spatial[-2], [None, rows])
        outer = [*nest.spatial[:-2], row_blocks]
        # With the channels outside, one block of weights stays in the cache while all rows pass.
        outer = [*outer, lane_blocks] if knobs.get("rows_outside") else [lane_blocks, *outer]
        schedule.reorder(*outer, *nest.reducing, row, lane)
        tile = schedule.fuse(*outer)
        if epilogue:
            schedule.reverse_compute_at(result := epilogue.block, tile, preserve_unit_loops=True)
            schedule.set_scope(nest.block, 0, "local")
        else:
            result = schedule.cache_write(nest.block, 0, "local")
            schedule.reverse_compute_at(result, tile, preserve_unit_loops=True)
        if self._parallel:
            schedule.parallel(tile)
        for row_loop, lane_loop in ((row, lane), schedule.get_loops(result)[-2:]):
            schedule.unroll(row_loop)
            schedule.vectorize(lane_loop)
        schedule.decompose_reduction(nest.block, nest.reducing[0])
        steps = blocks.divisors(int(schedule.get(nest.reducing[-1]).extent), knobs.get("unroll", 1))[0]
        if steps > 1:
            schedule.unroll(schedule.split(nest.reducing[-1], [None, steps])[1])
