"""Configures and builds a CMake project with a toolchain."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from edgeweb.common.findings import unexplained
from workers.host import commands
from workers.host.context import Context
from workers.toolchains.base import Toolchain
from workers.toolkits.conda import CondaToolkit

# The frameworks need 3.29, and version 4 refuses the old projects that they include.
TOOLS = CondaToolkit("cmake")

_BUILD_SECONDS = 6 * 3600
_BYTES_PER_COMPILER = 2 << 30
# Set by an SDK's setup script, they would reach the tools that a build makes for this machine.
_STEERING = ("CC", "CXX", "CPP", "AR", "LD", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_TOOLCHAIN_FILE")


@dataclass(frozen=True)
class Project:
    what: str  # Its name in error messages.
    source: Path
    options: Sequence[str]
    target: str  # Separate several by spaces.
    fix: str

    def steps(self, toolchain: Toolchain, work: Path) -> list[list[str]]:
        """Returns the commands that build the project in `work`/build, and install it in `work`/install."""
        configure = [
            *("cmake", "-S", str(self.source), "-B", str(work / "build"), "-G", "Ninja"),
            "--compile-no-warning-as-error",
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_INSTALL_PREFIX={work / 'install'}",
            "-DCMAKE_INSTALL_LIBDIR=lib",
            *toolchain.cmake_options(work),
            *self.options,
        ]
        return [configure, ["cmake", "--build", str(work / "build"), "--target", *self.target.split()]]

    def build(self, toolchain: Toolchain, work: Path, context: Context) -> None:
        if toolchain.toolkit:
            toolchain.toolkit.ensure(context)
        variables = _environment(TOOLS.ensure(context))
        context.log(f"Building {self.what} with {toolchain.name}")
        for argv in self.steps(toolchain, work):
            context.log(f"$ {shlex.join(argv)}")
            self._run([TOOLS.folder / "bin" / argv[0], *argv[1:]], variables, context)

    def _run(self, argv: commands.Argv, variables: dict[str, str], context: Context) -> None:
        # The first error is the cause, and a parallel build prints much after it.
        first_error: list[str] = []

        def log(line: str) -> None:
            context.log(line)
            if len(first_error) < 10 and line.strip() and (first_error or "CMake Error" in line or " error: " in line):
                first_error.append(line[:1000])

        finished = commands.run(argv, Context(log, context.stop), timeout=_BUILD_SECONDS, env=variables)
        if finished.status != 0:
            cause = f"CMake could not build {self.what}."
            raise unexplained("build-failed", "setup", cause, self.fix, first_error or finished.tail[-10:])


def _environment(tools: Path) -> dict[str, str]:
    variables = {name: value for name, value in commands.inherited_environment().items() if name not in _STEERING}
    compilers = max(min(len(os.sched_getaffinity(0)), psutil.virtual_memory().total // _BYTES_PER_COMPILER), 1)
    return variables | {
        "PATH": f"{tools / 'bin'}:{variables.get('PATH', os.defpath)}",
        "CMAKE_BUILD_PARALLEL_LEVEL": str(compilers),
    }
