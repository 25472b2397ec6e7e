"""What a backend supplies. The pipeline does the rest, the same way for all."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeweb.core.backends import BackendInfo
from edgeweb.core.results import OperatorTime
from workers.backends import python_symbols
from workers.frameworks.messages import Export
from workers.host.context import Context
from workers.host.programs import Program
from workers.host.toolkits.base import Toolkit
from workers.host.toolkits.python import PythonToolkit
from workers.toolchains.gcc import Compiler

_SHARED_SOURCES = Path(__file__).with_name("runner")
_C_FLAGS = ("-std=gnu11", "-O2", "-Wall", "-Wextra", "-s")


@dataclass(frozen=True)
class Runtime:
    """A framework's native side, for one ABI."""

    sources: Path  # The folder whose C files implement runner/engine.h.
    libraries: Sequence[Toolkit]  # All their files go to the device's lib/.
    versions: Mapping[str, str]
    headers: Toolkit | None = None
    include_folder: str = ""  # Within the headers' toolkit.
    settings: Sequence[tuple[str, str]] = ()  # Lines of the manifest.

    @property
    def toolkits(self) -> list[Toolkit]:
        return [*self.libraries, *filter(None, [self.headers])]

    def library_files(self, context: Context) -> list[Path]:
        return [path for toolkit in self.libraries for path in sorted(toolkit.ensure(context).glob("[!.]*"))]

    def compile_runner(self, program: Path, compiler: Compiler, context: Context) -> None:
        flags = [*_C_FLAGS, f"-I{_SHARED_SOURCES}"]
        if self.headers:
            flags.append(f"-isystem{self.headers.ensure(context) / self.include_folder}")
        sources = [*sorted(_SHARED_SOURCES.glob("*.c")), *sorted(self.sources.glob("*.c"))]
        if placeholders := python_symbols.placeholders(self.library_files(context)):
            sources.append(program.with_name("python_symbols.c"))
            sources[-1].write_text(placeholders)
            flags.append("-rdynamic")
        compiler.run([*flags, *sources, "-o", program, "-ldl"], context)


class Backend(abc.ABC):
    exporter: Program[Export]

    @abc.abstractmethod
    def describe(self) -> BackendInfo:
        """Its `formats` are those that it reads natively. It exports to the first."""

    @abc.abstractmethod
    def runtime(self, abi: str, operator_libraries: Sequence[str] = ()) -> Runtime:
        """With those of the libraries that the model's inspection named."""

    @abc.abstractmethod
    def operator_times(self, profile: Path) -> list[OperatorTime]:
        """Reads the engine's profile, in any order and without shares. Raises ValueError if it is malformed."""


def exporter_of(package: str, framework: str, toolkit: PythonToolkit) -> Program[Export]:
    return Program(
        f"workers.backends.{package}.exporter:export",
        Export,
        toolkit,
        "export-failed",
        f"{framework} could not prepare the model for the device.",
        "The lines below name the cause. Try another precision or, if they concern a shape, give --shape.",
    )
