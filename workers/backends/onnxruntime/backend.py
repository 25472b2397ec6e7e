"""ONNX Runtime on the CPU."""

import collections
import statistics
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from edgeweb.core.backends import BackendInfo, Option
from edgeweb.core.results import OperatorTime
from workers.backends.base import Backend, Runtime, exporter_of
from workers.backends.cpu import cpu_backend
from workers.frameworks import toolkits
from workers.frameworks.messages import ONNX_EXTENSIONS
from workers.host.toolkits.conda import CondaToolkit
from workers.host.toolkits.python import WheelToolkit

_VERSION = toolkits.ONNX.version_of("onnxruntime")
# The wheels have no headers. Those of an older release drive a newer library.
_HEADERS = CondaToolkit("onnxruntime-headers", ("onnxruntime-cpp ==1.24.2 *_cpu",), files_from="linux-64")
_EXTENSIONS = "libortextensions.so"
_KERNEL_EVENT = "_kernel_time"

_OPTIMIZATION = Option(
    name="optimization",
    type="choice",
    choices=["all", "extended", "basic", "none"],
    default="all",
    help="How far ONNX Runtime rewrites the graph on the device.",
)


class _EventDetails(BaseModel):
    op_name: str = ""


class _Event(BaseModel):
    name: str
    dur: int = 0  # Microseconds.
    args: _EventDetails = _EventDetails()


class OnnxRuntimeCpu(Backend):
    exporter = exporter_of("onnxruntime", "ONNX Runtime", toolkits.ONNX)

    def describe(self) -> BackendInfo:
        return cpu_backend("onnxruntime-cpu", "ONNX Runtime CPU", "onnx", [_OPTIMIZATION])

    def runtime(self, abi: str, operator_libraries: Sequence[str] = ()) -> Runtime:
        versions = {"onnxruntime": _VERSION}
        library = (f"onnxruntime/capi/libonnxruntime.so.{_VERSION}", "libonnxruntime.so.1")
        libraries = [
            WheelToolkit(f"onnxruntime-{abi}", f"onnxruntime=={_VERSION}", f"manylinux_2_28_{abi}", (library,))
        ]
        settings = []
        if ONNX_EXTENSIONS in operator_libraries:
            versions[ONNX_EXTENSIONS] = toolkits.ONNX.version_of("onnxruntime_extensions")
            library = (f"onnxruntime_extensions/_extensions_pydll.cpython-311-{abi}-linux-gnu.so", _EXTENSIONS)
            wheel = f"{ONNX_EXTENSIONS}=={versions[ONNX_EXTENSIONS]}"
            libraries.append(WheelToolkit(f"{ONNX_EXTENSIONS}-{abi}", wheel, f"manylinux_2_28_{abi}", (library,)))
            settings.append(("operators", f"lib/{_EXTENSIONS}"))
        return Runtime(
            sources=Path(__file__).parent,
            libraries=libraries,
            versions=versions,
            settings=settings,
            headers=_HEADERS,
            include_folder="include/onnxruntime/core/session",
        )

    def operator_times(self, profile: Path) -> list[OperatorTime]:
        events = TypeAdapter(list[_Event]).validate_json(profile.read_bytes())
        runs: list[collections.Counter[tuple[str, str]]] = [collections.Counter()]
        for event in events:
            if event.name.endswith(_KERNEL_EVENT):
                runs[-1][event.name.removesuffix(_KERNEL_EVENT), event.args.op_name] += event.dur
            elif event.name == "model_run":
                runs.append(collections.Counter())
        runs = [run for run in runs if run]
        # The first run pays for allocations, so it counts only when it is the only one.
        warm = runs[1:] or runs
        return [
            OperatorTime(name=name, type=kind, ms=statistics.median(run[name, kind] for run in warm) / 1000, share=0)
            for name, kind in {node for run in warm for node in run}
        ]
