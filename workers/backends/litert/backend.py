"""LiteRT on the CPU, with XNNPACK."""

import re
from collections.abc import Sequence
from pathlib import Path

from edgeweb.core.backends import BackendInfo
from edgeweb.core.results import OperatorTime
from workers.backends.base import Backend, Runtime, exporter_of
from workers.backends.cpu import cpu_backend
from workers.frameworks import toolkits
from workers.host.toolkits.python import WheelToolkit

# api.h declares this release's functions by hand, so look it over when the pin moves.
_VERSION = toolkits.LITERT.version_of("ai-edge-litert")
# The columns: type, start, first, mean in ms, share, running share, memory, calls, name.
_ROW = re.compile(r"^\s*(\S.*?)\s+[\d.]+\s+[\d.]+\s+([\d.]+)\s+\S+%\s+\S+%\s+\S+\s+\d+\s+(.*)$", re.MULTILINE)


class LiteRtCpu(Backend):
    exporter = exporter_of("litert", "LiteRT", toolkits.LITERT)

    def describe(self) -> BackendInfo:
        return cpu_backend("litert-cpu", "LiteRT CPU", "tflite", [])

    def runtime(self, abi: str, operator_libraries: Sequence[str] = ()) -> Runtime:
        library = ("ai_edge_litert/libLiteRt.so", "libLiteRt.so")
        wheel = WheelToolkit(f"litert-{abi}", f"ai-edge-litert=={_VERSION}", f"manylinux_2_27_{abi}", (library,))
        return Runtime(sources=Path(__file__).parent, libraries=[wheel], versions={"litert": _VERSION})

    def operator_times(self, profile: Path) -> list[OperatorTime]:
        in_run_order = profile.read_text(errors="replace").partition("Top by")[0]
        return [
            OperatorTime(name=name.strip(), type=kind.removeprefix("Delegate/"), ms=float(ms), share=0)
            for kind, ms, name in _ROW.findall(in_run_order)
        ]
