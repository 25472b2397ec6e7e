"""A compiler for one kind of target, and how CMake is told of it."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common.findings import unexplained
from workers.host import commands
from workers.host.context import Context
from workers.toolkits.base import Toolkit

_COMPILE_SECONDS = 900


@dataclass(frozen=True, kw_only=True)
class Toolchain(abc.ABC):
    name: str  # With its version.
    abi: str
    cc: Path
    cxx: Path
    flags: Sequence[str] = ()
    link_flags: Sequence[str] = ()
    toolkit: Toolkit | None = None  # Holds the compilers, unless they are the administrator's.

    @property
    def key(self) -> list[object]:
        return [self.name, self.abi, self.cc, self.flags, self.link_flags]

    @property
    def cxx_libraries(self) -> Sequence[str]:
        """The arguments with which `link` adds a C++ library that works on the target."""
        return ("-lstdc++",)

    @abc.abstractmethod
    def cmake_options(self, folder: Path) -> list[str]:
        """Returns CMake's options for this toolchain. It may write a toolchain file to `folder`."""

    def compile_cxx(self, arguments: commands.Argv, context: Context) -> None:
        self._run([self.cxx, *self.flags, "-c", *arguments], context)

    def link(self, arguments: commands.Argv, context: Context) -> None:
        """Makes a program of C sources, objects and libraries."""
        context.log(f"Compiling with {self.name}")
        self._run([self.cc, *self.flags, *arguments, *self.link_flags], context)

    def _run(self, argv: commands.Argv, context: Context) -> None:
        if self.toolkit:
            self.toolkit.ensure(context)
        finished = commands.run(argv, context, timeout=_COMPILE_SECONDS)
        if finished.status != 0:
            raise unexplained(
                "compile-failed",
                "setup",
                f"The worker's compiler ({self.name}) could not build the runner.",
                "Check that the compiler and its C library headers are installed whole; for `host`, EDGEWEB_CC names "
                "another one. If the lines below name a fault in edgeweb's own source, please report it.",
                finished.tail[-12:],
            )
