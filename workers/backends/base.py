"""What a backend supplies. The pipeline does the rest, the same way for all."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edgeweb.core.backends import BackendInfo
from edgeweb.core.results import OperatorTime
from workers.frameworks.messages import Export
from workers.host.context import Context
from workers.host.programs import Program
from workers.host.toolkits.base import Toolkit
from workers.toolchains.gcc import Compiler

_SHARED_SOURCES = Path(__file__).with_name("runner")
_C_FLAGS = ("-std=gnu11", "-O2", "-Wall", "-Wextra", "-s")


@dataclass(frozen=True)
class Runtime:
    """A framework's native side, for one ABI."""

    engine: Path  # The C file that implements runner/engine.h.
    libraries: Toolkit  # All its files go to the device's lib/.
    versions: Mapping[str, str]
    headers: Toolkit | None = None
    include_folder: str = ""  # Within the headers' toolkit.

    @property
    def toolkits(self) -> list[Toolkit]:
        return [self.libraries, *filter(None, [self.headers])]

    def compile_runner(self, program: Path, compiler: Compiler, context: Context) -> None:
        includes = [f"-I{_SHARED_SOURCES}"]
        if self.headers:
            includes.append(f"-isystem{self.headers.ensure(context) / self.include_folder}")
        sources = [*sorted(_SHARED_SOURCES.glob("*.c")), self.engine]
        compiler.run([*_C_FLAGS, *includes, *sources, "-o", program, "-ldl"], context)


class Backend(abc.ABC):
    exporter: Program[Export]

    @abc.abstractmethod
    def describe(self) -> BackendInfo:
        """Its `formats` are those that it reads natively."""

    @abc.abstractmethod
    def runtime(self, abi: str) -> Runtime: ...

    @abc.abstractmethod
    def operator_times(self, profile: Path) -> list[OperatorTime]:
        """Reads the engine's profile, in any order and without shares. Raises ValueError if it is malformed."""
