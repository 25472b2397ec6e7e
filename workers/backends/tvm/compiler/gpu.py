"""What the generators for OpenCL and Vulkan share."""

from collections.abc import Mapping
from typing import Any

from tvm import relax
from tvm.s_tir import dlight

from workers.backends.tvm.compiler import scans
from workers.backends.tvm.compiler.generator import Generator
from workers.backends.tvm.compiler.gpu_schedule import GpuSchedule
from workers.exchange.tuning import Knobs


class GpuGenerator(Generator):
    schedule = GpuSchedule()

    def legalizers(self) -> dict[str, Any]:
        return {"relax.cumsum": scans.cumulative_sum}

    def scheduled(self, module: Any, knobs: Mapping[str, Knobs]) -> Any:
        rules = dlight.gpu
        with self.target:
            ours = super().scheduled(relax.transform.RewriteDataflowReshape()(module), knobs)
            return dlight.ApplyDefaultSchedule(rules.Reduction(), rules.GeneralReduction(), rules.Fallback())(ours)
