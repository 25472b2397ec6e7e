"""Sandboxed programs that compile and tune a model for Vulkan."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tvm

from edgeweb.common.findings import problem
from edgeweb.protocol.backends import OptionValue
from workers.backends.tvm.compiler import tuner
from workers.backends.tvm.compiler.generator import modules_of
from workers.backends.tvm.compiler.gpu import GpuGenerator
from workers.backends.tvm.vulkan import spirv
from workers.exchange.messages import READABLE, Export, ExportRequest
from workers.exchange.tuning import Tuned, TuneRequest

_VULKAN = 7
_TOO_WIDE = re.compile(r"do not support [iu]64|only support f16 or f32|has dtype T\.(u?int|float)64")


class _ThroughWebGpu(GpuGenerator):
    """Generates WGSL and translates it to SPIR-V, for a TVM that has no SPIR-V generator."""

    device_type = _VULKAN

    def __init__(self, options: Mapping[str, OptionValue]) -> None:
        super().__init__(options)
        self.target = tvm.target.Target({"kind": "webgpu", "target_device_type": _VULKAN}, host=self.host)

    def compiled(self, module: Any) -> Any:
        try:
            return super().compiled(module)
        except Exception as error:
            if not _TOO_WIDE.search(str(error)):
                raise
            cause = "The model has 64-bit tensors, such as token ids or an argmax, and this route to Vulkan has none."
            fix = "Use tvm-opencl, or supply a TVM that was built with Vulkan."
            raise problem("unsupported-type", "model", cause, fix, [str(error)[:120]]) from None

    def link(self, library: Any, work: Path, pack_imports: Any = None, more: tuple[str, ...] = ()) -> None:
        def pack(root: Any, *_: object) -> None:
            imports = tvm.get_global_func("runtime.ModulePackImportsToTensor")(root).numpy().tobytes()
            packed, sources = spirv.converted(imports, work)
            (work / "imports").write_bytes(packed)
            Path(READABLE, "kernels.glsl").write_text(sources)

        as_data = ("-b", "binary", "imports", "-b", "elf", "--defsym=__tvm_ffi__library_bin=_binary_imports_start")
        super().link(library, work, pack, as_data)


class _Native(GpuGenerator):
    device_type = _VULKAN

    def __init__(self, options: Mapping[str, OptionValue]) -> None:
        super().__init__(options)
        small_types = (
            "float16",
            "int8",
            "int16",
            "int64",
            "8bit_buffer",
            "16bit_buffer",
            "storage_buffer_storage_class",
        )
        features = dict.fromkeys((f"supports_{name}" for name in small_types), True)
        self.target = tvm.target.Target({"kind": "vulkan", **features}, host=self.host)

    def write(self, library: Any) -> Export:
        made = super().write(library)
        Path(READABLE, "kernels.spvasm").write_text(
            "".join(each.inspect_source() for each in modules_of(library, "vulkan"))
        )
        return made


def _generator(options: Mapping[str, OptionValue]) -> GpuGenerator:
    return _Native(options) if options["native"] else _ThroughWebGpu(options)


def export(request: ExportRequest) -> Export:
    return _generator(request.options).export(request)


def tune(request: TuneRequest) -> Tuned:
    return tuner.tune(_generator(request.options), request)
