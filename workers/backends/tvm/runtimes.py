"""The runner for TVM's virtual machine, on the stock runtime or on the administrator's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.backends.base import Destination
from workers.backends.runtime import LIBRARIES, WARNINGS, Engine, Libraries, Runtime, link_runner
from workers.backends.tvm import installs, packages
from workers.host.context import Context
from workers.runner.sources import CORE
from workers.toolchains import choice, ndk
from workers.toolchains.base import Toolchain
from workers.toolkits.base import Toolkit

_ENGINE = Path(__file__).with_name("engine")
CORE_LIBRARIES = ("libtvm_runtime.so", "libtvm_ffi.so")


@dataclass(frozen=True)
class Plugin:
    """Our code for a GPU. It is linked into the runner, since C++ passes badly between Android's libraries."""

    sources: Path
    headers: Toolkit


@dataclass(frozen=True)
class _Machine(Engine):
    abi: str
    core: Sequence[Libraries]  # Shared libraries, or objects.
    plugin: Plugin | None

    @property
    def toolkits(self) -> Sequence[Toolkit]:
        return [*self._headers, *(each.toolkit for each in self.core)]

    @property
    def key(self) -> object:
        return [super().key, self.plugin and self.plugin.sources]

    @property
    def _headers(self) -> list[Toolkit]:
        return [*packages.headers(self.abi), self.plugin.headers] if self.plugin else [packages.wheels(self.abi)[1]]

    def build(self, folder: Path, driver: Path, toolchain: Toolchain, context: Context) -> None:
        flags = ["-std=c++17", "-O1", "-fPIC", *WARNINGS, f"-I{CORE}", f"-I{_ENGINE}"]
        flags += [f"-isystem{toolkit.ensure(context) / 'include'}" for toolkit in self._headers]
        gpu = sorted(self.plugin.sources.glob("*.cpp")) if self.plugin else [_ENGINE / "no_gpu.cpp"]
        objects = {source: folder / f"{source.stem}.o" for source in (_ENGINE / "engine.cpp", *gpu)}
        for source, compiled in objects.items():
            toolchain.compile_cxx([*flags, source, "-o", compiled], context)
        core: list[str | Path] = []
        for path in (path for each in self.core for path in each.files(context)):
            core += [path] if path.suffix == ".o" else [f"-L{path.parent}", f"-l:{path.name}"]
        # The model's library takes TVM's functions, and those of mathematics, from whatever the runner has loaded.
        kept = ["-rdynamic", "-Wl,--no-as-needed", *core, *toolchain.cxx_libraries, "-lm", "-ldl", "-pthread"]
        link_runner(folder, driver, [*objects.values(), *kept, "-Wl,--allow-shlib-undefined"], toolchain, context)


def uses_ndk(destination: Destination, *, needs_driver: bool) -> bool:
    """Whether the runner is built with the NDK. A CPU job can do without one, by running on a bundled glibc."""
    return destination.platform.os == "android" and (needs_driver or bool(ndk.NDK.find()))


def stock(destination: Destination, plugin: Plugin | None = None) -> Runtime:
    platform = destination.platform
    if with_ndk := uses_ndk(destination, needs_driver=plugin is not None):
        toolchain = choice.for_system(platform)
        core = [Libraries(packages.CompiledRuntime(toolchain), ["*.o"])]
    else:
        toolchain = choice.for_wheels(platform, on_this_machine=destination.place != "device", needs_cxx=True)
        core = [Libraries(wheel, ["lib/*.so"]) for wheel in packages.wheels(platform.abi)]
    return Runtime(
        engine=_Machine(platform.abi, core, plugin),
        toolchain=toolchain,
        libraries=[] if with_ndk else core,
        versions={"tvm runtime": installs.VERSION},
        tied_to_system=with_ndk or plugin is not None,
    )


def around(libraries: Toolkit, names: Sequence[str], toolchain: Toolchain, version: str) -> Runtime:
    """Returns a runtime that has its own GPU backends. `names` are their libraries, which register on loading."""
    return Runtime(
        engine=_Machine(toolchain.abi, [Libraries(libraries, [f"**/{name}" for name in CORE_LIBRARIES])], None),
        toolchain=toolchain,
        libraries=[Libraries(libraries, [f"**/{name}" for name in (*CORE_LIBRARIES, *names)])],
        versions={"tvm runtime": version},
        settings=[("library", f"{LIBRARIES}/{name}") for name in names],
        tied_to_system=True,
    )
