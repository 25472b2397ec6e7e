"""Provides ONNX Runtime's library: from the official wheel, or from the administrator's build or source tree."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from edgeweb.protocol.devices import Platform
from workers.backends.base import Destination
from workers.backends.prebuilt import OwnRuntime
from workers.backends.runtime import LIBRARIES, CEngine, Libraries, Runtime
from workers.exchange.messages import ONNX_EXTENSIONS
from workers.frameworks import toolkits
from workers.toolchains import choice, cmake
from workers.toolchains.base import Toolchain
from workers.toolchains.source_builds import SourceBuild
from workers.toolkits.base import Toolkit
from workers.toolkits.conda import CondaToolkit
from workers.toolkits.python import WheelToolkit
from workers.toolkits.supplied import SuppliedFiles

VERSION = toolkits.ONNX.version_of("onnxruntime")
LIBRARY = "libonnxruntime.so"
OWN = OwnRuntime(
    "ONNX Runtime",
    "EDGEWEB_ONNXRUNTIME",
    "**/libonnxruntime*.so*",
    "cmake/onnxruntime_providers.cmake",
    "https://github.com/microsoft/onnxruntime",
)

# The wheels have no headers. The engine asks a library for no newer an API than it uses.
_HEADERS = CondaToolkit("onnxruntime-headers")
_ENGINE = CEngine(Path(__file__).parent, (_HEADERS, "include/onnxruntime/core/session"))
_EXTENSIONS = "libortextensions.so"
_OLDEST_GCC = "11.1"
_BUILD_OPTIONS = (
    *("-Donnxruntime_BUILD_SHARED_LIB=ON", "-Donnxruntime_BUILD_UNIT_TESTS=OFF"),
    *("-Donnxruntime_USE_TELEMETRY=OFF", "-Donnxruntime_CROSS_COMPILING=ON"),
)


def from_wheel(destination: Destination) -> Runtime:
    abi = destination.platform.abi
    member = (f"onnxruntime/capi/{LIBRARY}.{VERSION}", LIBRARY)
    wheel = WheelToolkit(f"onnxruntime-{abi}", f"onnxruntime=={VERSION}", f"manylinux_2_28_{abi}", (member,))
    toolchain = choice.for_wheels(destination.platform, on_this_machine=destination.place != "device")
    runtime = _around(wheel, toolchain, VERSION)
    return _with_extensions(runtime, abi) if ONNX_EXTENSIONS in destination.operator_libraries else runtime


def from_prebuilt(platform: Platform, library: Path, providers: Sequence[Path] = ()) -> Runtime:
    files = {LIBRARY: library} | {path.name: path for path in providers}
    toolkit = SuppliedFiles(f"onnxruntime-{platform.os}", files)
    runtime = _around(toolkit, choice.for_system(platform), f"the administrator's {platform.os.capitalize()} build")
    return dataclasses.replace(runtime, tied_to_system=True)


def from_source(
    platform: Platform, setup: str = "", more_options: Sequence[str] = (), proof: str = "", reads: Sequence[Path] = ()
) -> Runtime:
    toolchain, tree = choice.for_system(platform, oldest_gcc=_OLDEST_GCC), OWN.source.require(setup)
    options = [*_BUILD_OPTIONS, *more_options, f"-DPython_EXECUTABLE={sys.executable}"]
    fix = (
        f"Check that {tree} is a whole checkout of v{VERSION}, and that the worker has `patch` and can reach the "
        f"archives in its cmake/deps.txt. Or build it yourself, and set {OWN.prebuilt(platform.os).setting}."
    )
    build = SourceBuild(
        name=f"onnxruntime-{platform.os}",
        tree=tree,
        copy_name="onnxruntime",
        project=cmake.Project("ONNX Runtime", Path("cmake"), options, "onnxruntime", fix),
        toolchain=toolchain,
        products={f"build/{LIBRARY}": LIBRARY},
        proofs={f"build/{LIBRARY}": proof or "OrtGetApiBase"},
        reads=reads,
    )
    return dataclasses.replace(_around(build, toolchain, f"built from {build.revision}"), tied_to_system=True)


def _around(library: Toolkit, toolchain: Toolchain, version: str) -> Runtime:
    return Runtime(
        engine=_ENGINE,
        toolchain=toolchain,
        libraries=[Libraries(library)],
        versions={"onnxruntime": version},
        settings=[("library", f"{LIBRARIES}/{LIBRARY}")],
    )


def _with_extensions(runtime: Runtime, abi: str) -> Runtime:
    version = toolkits.ONNX.version_of("onnxruntime_extensions")
    member = (f"onnxruntime_extensions/_extensions_pydll.cpython-311-{abi}-linux-gnu.so", _EXTENSIONS)
    wheel = WheelToolkit(
        f"{ONNX_EXTENSIONS}-{abi}", f"{ONNX_EXTENSIONS}=={version}", f"manylinux_2_28_{abi}", (member,)
    )
    return dataclasses.replace(
        runtime,
        engine=dataclasses.replace(_ENGINE, python_extensions=[Libraries(wheel)]),
        libraries=[*runtime.libraries, Libraries(wheel)],
        versions={**runtime.versions, ONNX_EXTENSIONS: version},
        settings=[*runtime.settings, ("operators", f"{LIBRARIES}/{_EXTENSIONS}")],
    )
