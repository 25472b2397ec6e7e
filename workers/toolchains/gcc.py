"""The compilers that build runners."""

import functools
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from edgeweb.core import environment
from edgeweb.core.findings import problem
from workers.host import commands
from workers.host.context import Context
from workers.host.toolkits.conda import CondaToolkit

CONDA_PLATFORMS = {"aarch64": "linux-aarch64", "x86_64": "linux-64"}

_COMPILE_SECONDS = 900


@dataclass(frozen=True)
class Compiler:
    program: Path
    version: str

    def run(self, arguments: commands.Argv, context: Context) -> None:
        context.log(f"Compiling with {self.version}")
        finished = commands.run([self.program, *arguments], context, timeout=_COMPILE_SECONDS)
        if finished.status != 0:
            raise problem(
                "compile-failed",
                "setup",
                f"The worker's compiler ({self.program.name}) could not build the runner.",
                "Check that the compiler and its C library headers are installed whole, or point EDGEWEB_CC at "
                "another one. If the lines below name a fault in edgeweb's own source, please report it.",
                finished.tail[-12:],
            )


def cross_toolkit(abi: str) -> CondaToolkit:
    """GCC with a glibc 2.28 sysroot, so that what it builds starts on old boards too."""
    target = CONDA_PLATFORMS[abi]
    return CondaToolkit(f"gcc-{abi}", (f"gxx_impl_{target}=14.3.0", f"sysroot_{target}=2.28"))


def cross_tool(abi: str, tool: str, context: Context) -> Path:
    return cross_toolkit(abi).ensure(context) / "bin" / f"{abi}-conda-linux-gnu-{tool}"


def cross_compiler(abi: str, context: Context) -> Compiler:
    return _described(cross_tool(abi, "gcc", context))


def native_compiler(context: Context) -> Compiler:
    """For programs that run on this machine: its own compiler saves a download."""
    return host_compiler() or cross_compiler(platform.machine(), context)


def host_compiler() -> Compiler | None:
    if chosen := environment.path("EDGEWEB_CC"):
        return _described(chosen)
    found = shutil.which("cc")
    # A compiler is often installed without the C library's headers.
    return _described(Path(found)) if found and Path("/usr/include/stdio.h").exists() else None


@functools.cache
def _described(program: Path) -> Compiler:
    banner = commands.output_of([program, "--version"]) or program.name
    return Compiler(program, banner.splitlines()[0])
