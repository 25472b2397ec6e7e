"""Sandboxed programs that compile and tune a model for OpenCL."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tvm

from edgeweb.protocol.backends import OptionValue
from workers.backends.tvm.compiler import importing, tuner
from workers.backends.tvm.compiler.generator import modules_of
from workers.backends.tvm.compiler.gpu import GpuGenerator
from workers.backends.tvm.opencl import textures
from workers.exchange.messages import READABLE, Export, ExportRequest
from workers.exchange.tuning import Tuned, TuneRequest


class OpenCl(GpuGenerator):
    device_type = 4

    def __init__(self, options: Mapping[str, OptionValue], tag: str = "opencl") -> None:
        super().__init__(options)
        self.target = tvm.target.Target(tag, host=self.host)

    def write(self, library: Any) -> Export:
        made = super().write(library)
        Path(READABLE, "kernels.cl").write_text(
            "".join(each.inspect_source() for each in modules_of(library, "opencl"))
        )
        return made


def export(request: ExportRequest) -> Export:
    if request.options["memory"] == "buffers":
        return OpenCl(request.options).export(request)
    generator = OpenCl(request.options, "qcom/adreno-opencl-texture")
    return generator.write(textures.compiled(importing.imported(request), generator.target))


def tune(request: TuneRequest) -> Tuned:
    return tuner.tune(OpenCl(request.options), request)
