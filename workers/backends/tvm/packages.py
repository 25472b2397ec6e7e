"""Provides TVM's runtime from the official wheels: libraries for Linux, and headers and sources for any system."""

import concurrent.futures
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.backends.tvm.installs import STOCK, VERSION
from workers.cache.entries import digest, remove_tree
from workers.host.context import Context
from workers.host.locks import using_processors
from workers.toolchains.base import Toolchain
from workers.toolkits import pip_locks
from workers.toolkits.base import Toolkit
from workers.toolkits.python import WheelToolkit

# Stand-ins for the few private headers that no wheel has.
_PRIVATE_HEADERS = Path(__file__).with_name("private_headers")
# The runtime's public headers include three that its own wheel leaves out.
_SUPPORT = WheelToolkit(
    "tvm-support-headers",
    next(iter(pip_locks.read(pip_locks.pins_file("tvm-support-headers")))),
    "manylinux_2_28_x86_64",
    [("tvm_tirx/include/tvm/support/*", "include/tvm/support")],
)
_RUNTIME_SOURCES = (
    *(
        "const_loader_module",
        "cpu_device_api",
        "device_api",
        "file_utils",
        "logging",
        "module",
        "tensor",
        "thread_pool",
    ),
    *("threading_backend", "timer", "workspace_pool", "memory/memory_manager"),
    *("vm/builtin", "vm/bytecode", "vm/executable", "vm/vm", "extra/contrib/sort/sort"),
)


def wheels(abi: str) -> tuple[WheelToolkit, WheelToolkit]:
    """Returns the toolkits of TVM's runtime and of its FFI. Each has its library in lib/."""
    platform, ffi = f"manylinux_2_28_{abi}", f"apache-tvm-ffi=={STOCK.version_of('apache-tvm-ffi')}"
    of_runtime = [
        ("tvm/lib/libtvm_runtime.s*", "lib"),
        ("tvm/lib/libtvm_runtime_extra.s*", "lib"),  # It sorts, for TopK.
        ("tvm/include/*", "include"),
        ("tvm/src/runtime/*", "src/runtime"),
    ]
    of_ffi = [("tvm_ffi/lib/libtvm_ffi.s*", "lib"), ("tvm_ffi/include/*", "include"), ("tvm_ffi/src/*", "src")]
    of_ffi.append(("tvm_ffi/3rdparty/dlpack/include/*", "include"))
    return (
        WheelToolkit(f"tvm-runtime-{abi}", f"apache-tvm=={VERSION}", platform, of_runtime),
        WheelToolkit(f"tvm-ffi-{abi}", ffi, platform, of_ffi),
    )


def headers(abi: str) -> list[Toolkit]:
    """Returns the toolkits whose include/ folders hold TVM's headers."""
    return [*wheels(abi), _SUPPORT]


@dataclass(frozen=True)
class CompiledRuntime(Toolkit):
    """TVM's runtime compiled to object files, for a system on which the wheels' libraries do not load."""

    toolchain: Toolchain
    name = "tvm-runtime-android"

    @property
    def needs(self) -> Sequence[Toolkit]:
        return headers(self.toolchain.abi)

    def pins(self) -> object:
        ours = digest([path.read_text() for path in sorted(_PRIVATE_HEADERS.rglob("*.h"))])
        return [[toolkit.key for toolkit in self.needs], self.toolchain.key, _RUNTIME_SOURCES, ours]

    def install(self, folder: Path, context: Context) -> None:
        (runtime, ffi), tree = wheels(self.toolchain.abi), folder / "tree"
        shutil.copytree(runtime.folder / "src", tree / "src")
        shutil.copytree(_PRIVATE_HEADERS, tree, dirs_exist_ok=True)
        sources = [tree / "src/runtime" / f"{name}.cc" for name in _RUNTIME_SOURCES]
        sources += [
            path for path in sorted(ffi.folder.glob("src/**/*.cc")) if path.stem not in ("testing", "backtrace_win")
        ]
        flags = [
            *("-std=c++17", "-O1", "-fPIC", "-w", "-DNDEBUG", f"-I{tree / 'include'}"),
            *(f"-I{toolkit.folder / 'include'}" for toolkit in self.needs),
            *("-DTVM_FFI_EXPORTS", "-DTVM_FFI_USE_LIBBACKTRACE=0", "-DTVM_FFI_BACKTRACE_ON_SEGFAULT=0"),
        ]

        def compile_one(number: int) -> None:
            context.log(f"[{number + 1}/{len(sources)}] Compiling {sources[number].name} with {self.toolchain.name}")
            self.toolchain.compile_cxx([*flags, sources[number], "-o", folder / f"{number:02}.o"], context)

        with (
            using_processors(context),
            concurrent.futures.ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool,
        ):
            list(pool.map(compile_one, range(len(sources))))
        remove_tree(tree)
