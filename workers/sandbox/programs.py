"""Python functions that open an upload, and so run as programs of their own, in the sandbox.

Such a function takes one message and returns another. It sees the paths that its request names, and writes its files
to the current folder. It may import only pydantic, NumPy, its framework and those of our modules that need no more.
It must run on Python 3.10, which MediaTek's compiler needs.
"""

import functools
import re
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from edgeweb.common.findings import Findings, Problem, problem, unexplained
from workers.cache import sources
from workers.host.context import Context
from workers.host.output import Finished
from workers.sandbox import bootstrap, isolation, standby
from workers.sandbox.limits import Limits
from workers.toolkits.base import Toolkit
from workers.toolkits.python import OFFLINE, PythonToolkit, SandboxMounts

Reply = TypeVar("Reply", bound=BaseModel)

_OUR_CODE = [bootstrap.ROOT / package for package in bootstrap.PACKAGES]
_MAX_REPLY_BYTES = 4 << 20
# QNN's compiler draws one, a hundred lines at a time.
_PROGRESS_BAR = re.compile(r" ?\[[# ]+\] +\d+%")
_LOGGED_ERROR = re.compile(r"\[ERROR\]|<E>|\[E:")
_PLACE = re.compile(r"In \S+, line \d+:")
_FRAME = re.compile(r"\s*File \"|    \S|.*[Tt]raceback")


@dataclass(frozen=True)
class Program(sources.RunsElsewhere, Generic[Reply]):
    entry: str  # module:function
    reply: type[Reply]
    toolkit: PythonToolkit | None  # None for the worker's own Python.
    # The finding for a crash or an exception that the function did not explain.
    failure_id: str
    failure_cause: str
    failure_fix: str
    helpers: SandboxMounts = field(default_factory=SandboxMounts)  # Other programs that it starts.

    @property
    def key(self) -> list[object]:
        tools = self.toolkit.key if self.toolkit else _own_tools()
        return [self.entry, self.source_key, tools, self.helpers.identity, self._variables]

    @property
    def source_key(self) -> str:
        """A hash of the code that runs in the sandbox. The code that starts and limits it cannot change its result."""
        return sources.of_modules(self.entry.partition(":")[0], bootstrap.__name__)

    @property
    def _variables(self) -> dict[str, str]:
        of_toolkit = self.toolkit.mounts.variables if self.toolkit else {}
        return {**isolation.VARIABLES, **OFFLINE, **of_toolkit, **self.helpers.variables}

    @property
    def toolkits(self) -> list[Toolkit]:
        return [*filter(None, [self.toolkit]), *self.helpers.toolkits]

    def run(self, request: BaseModel, folder: Path, context: Context) -> None:
        """Leaves the program's files and its reply in `folder`, which must be empty."""
        command, limits = self._command(context), Limits.from_settings()
        message, paths = request.model_dump_json(), list(_paths_in(request.model_dump()))
        quieter = Context(lambda line: None if _PROGRESS_BAR.fullmatch(line) else context.log(line), context.stop)
        if not (finished := standby.run(command, message, paths, folder, quieter)):
            (folder / bootstrap.REQUEST).write_text(message)
            reads = [*command.reads, *paths]
            finished = isolation.run(command.argv, quieter, reads=reads, writes=folder, limits=limits, env=command.env)
        if finished.timed_out:
            raise limits.out_of_time()
        isolation.require_plain_files(folder)
        (folder / bootstrap.REQUEST).unlink(missing_ok=True)
        if refusal := _read(folder / bootstrap.REFUSAL, Findings):
            raise Problem(*refusal.findings)
        if finished.status - 128 in signal.valid_signals():
            context.log(finished.ending)
        if finished.status == bootstrap.OUR_BUG:
            fix = "edgeweb did not expect a model like this. Please report it, with the log."
            raise problem(self.failure_id, "bug", self.failure_cause, fix, _evidence(finished))
        if finished.status != 0 or not _read(folder / bootstrap.REPLY, self.reply):
            raise unexplained(self.failure_id, "model", self.failure_cause, self.failure_fix, _evidence(finished))

    def stand_by(self, job: standby.ExpectedJob) -> None:
        """Starts the program now, for a `run` that is likely to follow. It installs nothing."""
        if all(toolkit.installed_with_needs for toolkit in self.toolkits):
            standby.start(self._command(Context()), job)

    def reply_in(self, folder: Path) -> Reply:
        return self.reply.model_validate_json((folder / bootstrap.REPLY).read_bytes())

    def _command(self, context: Context) -> standby.Command:
        python, libraries, environments = self._interpreter(context)
        return standby.Command(
            [python, "-I", "-B", "-u", bootstrap.__file__, self.entry, *libraries],
            [Path(sys.base_prefix), *environments, *self.helpers.ensure(context), *libraries, *_OUR_CODE],
            self._variables,
        )

    def _interpreter(self, context: Context) -> tuple[Path, list[Path], list[Path]]:
        if self.toolkit:
            self.toolkit.ensure(context)
            return self.toolkit.python, [], self.toolkit.reads
        folders = [Path(folder) for folder in sys.path if folder.endswith("-packages") and Path(folder).is_dir()]
        return Path(sys.executable), folders, [Path(sys.prefix)]


@functools.cache
def _own_tools() -> list[str]:
    """The versions of what a program without a toolkit may import. They can change while edgeweb's source does not."""
    packages = ("numpy", "pillow", "pydantic", "soundfile", "soxr")
    return [sys.version, *map(metadata.version, packages)]


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(part)


def _read(path: Path, message: type[Reply]) -> Reply | None:
    if not path.is_file() or path.stat().st_size > _MAX_REPLY_BYTES:
        return None
    try:
        return message.model_validate_json(path.read_bytes())
    except ValidationError:
        return None


def _evidence(finished: Finished) -> list[str]:
    """Returns the exception's messages, from the first cause on, without traceback frames."""
    lines = [line for line in finished.tail if line.strip()]
    start = next((index + 1 for index, line in enumerate(lines) if _PLACE.fullmatch(line)), max(len(lines) - 6, 0))
    evidence = [line[:1000] for line in lines[start:] if not (_PLACE.fullmatch(line) or _FRAME.match(line))][:8]
    # A vendor's compiler logs the reason, and its caller raises only that it failed.
    evidence += [line[:1000] for line in lines[: max(start - 1, 0)] if _LOGGED_ERROR.search(line)][:4]
    if finished.status - 128 in signal.valid_signals():
        evidence.append(f"The program ended with a signal: {signal.strsignal(finished.status - 128)}")
    return evidence
