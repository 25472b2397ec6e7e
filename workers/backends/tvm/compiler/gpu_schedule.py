"""The schedule of a GPU's convolutions and matrix products, on buffers: each thread computes one small tile."""

import itertools
import math
from typing import Any

from tvm import s_tir

from workers.backends.tvm.compiler import blocks
from workers.backends.tvm.compiler.blocks import Nest
from workers.exchange.tuning import Knobs

_DEFAULT = {"rows": 2, "lanes": 4, "threads": 64}
# With fewer results than this, TVM's own rules do better, since they share out the reduction too. They fail on a
# grouped convolution.
_FEWEST_RESULTS = 1024


class GpuSchedule:
    def candidates(self, function: Any) -> list[Knobs]:
        """Returns the knob settings to try, the most promising first.

        Every Vulkan device allows 128 threads a group.
        """
        if (nest := _only_step(_inlined(function))) is None:
            return []
        tiles = itertools.product(blocks.divisors(nest.sizes[-2], 8), blocks.divisors(nest.sizes[-1], 8), (64, 128, 32))
        ordered = sorted(tiles, key=lambda tile: abs(math.log2(tile[0] * tile[1] / 16)) + abs(tile[1] - 4) / 4)
        return [dict(zip(_DEFAULT, tile, strict=True)) for tile in ordered]

    def apply(self, function: Any, knobs: Knobs) -> Any:
        """Schedules a kernel. Empty knobs give the default. Returns None for a kernel that is left to TVM's rules."""
        schedule = _inlined(function)
        if (nest := _only_step(schedule)) is None:
            return None
        epilogue, knobs = blocks.epilogue_of(schedule, nest, blocks.nests(schedule) or []), _DEFAULT | knobs
        lane_blocks, lane = schedule.split(nest.spatial[-1], [None, blocks.divisors(nest.sizes[-1], knobs["lanes"])[0]])
        row_blocks, row = schedule.split(nest.spatial[-2], [None, blocks.divisors(nest.sizes[-2], knobs["rows"])[0]])
        schedule.reorder(*nest.spatial[:-2], row_blocks, lane_blocks, *nest.reducing, row, lane)
        tiles = schedule.fuse(*nest.spatial[:-2], row_blocks, lane_blocks)
        # Whole groups need no test of bounds.
        threads = blocks.divisors(int(schedule.get(tiles).extent), knobs["threads"])[0]
        group, thread = schedule.split(tiles, [None, threads])
        result = epilogue.block if epilogue else schedule.cache_write(nest.block, 0, "local")
        schedule.reverse_compute_at(result, thread, preserve_unit_loops=True)
        schedule.set_scope(nest.block, 0, "local")
        schedule.bind(group, "blockIdx.x")
        schedule.bind(thread, "threadIdx.x")
        for loop in (row, lane, *schedule.get_loops(result)[-2:]):
            schedule.unroll(loop)
        schedule.decompose_reduction(nest.block, nest.reducing[0])
        return schedule.mod["main"]


def _inlined(function: Any) -> Any:
    schedule = s_tir.Schedule(function)
    blocks.inline_elementwise(schedule, keep_padding=False)
    return schedule


def _only_step(schedule: Any) -> Nest | None:
    """The reduction, if it and its epilogue are all of the kernel."""
    nests = blocks.nests(schedule) or []
    nest = blocks.heaviest(nests)
    if nest is None or (math.prod(nest.sizes) < _FEWEST_RESULTS and "group_conv" not in nest.name):
        return None
    return nest if len(nests) == (2 if blocks.epilogue_of(schedule, nest, nests) else 1) else None
