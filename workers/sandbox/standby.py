"""Starts a sandboxed program before its request is known, so that it imports its framework during an earlier step.

A standby has the same sandbox and limits as any program, and serves one request. Until then it sees no upload: in
place of its team's cache it has an empty folder, into which the files that the request names are then linked.
"""

import collections
import contextlib
import dataclasses
import fcntl
import os
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common.config import WORKER
from workers.cache.entries import remove_tree
from workers.host.context import Context
from workers.host.locks import using_processors
from workers.host.output import Finished
from workers.sandbox import bootstrap, isolation
from workers.sandbox.limits import Limits

WAIT_SECONDS = 60
_MOST_HELD_LINES = 1000


@dataclass(frozen=True)
class Command:
    """All of a program's sandbox that does not depend on its request."""

    argv: Sequence[str | Path]
    reads: Sequence[Path]
    env: dict[str, str]


@dataclass(frozen=True)
class ExpectedJob:
    """The job that a standby is started for."""

    version: int  # The id of its model version.
    cache: Path  # Its team's.
    scratch: Path  # On the cache's file system, and emptied when a worker starts.


class Standby:
    def __init__(self, command: Command, job: ExpectedJob) -> None:
        self.command, self.job = command, job
        self.has_started = False
        self._folder = Path(tempfile.mkdtemp(prefix="standby-", dir=job.scratch))
        self._inputs, self._outputs = self._folder / "inputs", self._folder / "outputs"
        self._inputs.mkdir()
        self._outputs.mkdir()
        self._request_lock = (self._outputs / bootstrap.REQUEST).open("w")
        fcntl.flock(self._request_lock, fcntl.LOCK_EX)
        self._held_lines = collections.deque[str](maxlen=_MOST_HELD_LINES)
        self._log: Callable[[str], None] = self._held_lines.append
        self._log_lock = threading.Lock()
        self._context = Context(self._relay)
        self._importing = contextlib.ExitStack()
        self._finished = Future[Finished]()

    def start(self) -> None:
        # Neither may keep a worker from exiting. The kernel then ends the program.
        for target in (self._run, self._expire):
            threading.Thread(target=target, name="standby", daemon=True).start()

    def fits(self, command: Command, paths: Sequence[Path]) -> bool:
        return command == self.command and all(path.is_relative_to(self.job.cache) for path in paths)

    def serve(self, request: str, paths: Sequence[Path], folder: Path, context: Context) -> Finished | None:
        """Runs the request, and moves its files to `folder`. Returns None if the program must be started anew."""
        # One that has not started waits for a timed run, which in turn waits for the caller.
        if not self.has_started or self._finished.done() or not self._link(paths):
            return None
        with self._log_lock:
            for line in self._held_lines:
                context.log(line)
            self._log = context.log
        (self._outputs / bootstrap.REQUEST).write_text(request)
        fcntl.flock(self._request_lock, fcntl.LOCK_UN)
        limits = Limits.from_settings()
        deadline = time.monotonic() + limits.seconds
        while wait([self._finished], 0.1).not_done:
            context.check()
            if time.monotonic() > deadline:
                raise limits.out_of_time()
        finished = self._finished.result()
        # The program may have taken away the permission that moving a folder needs.
        self._outputs.chmod(folder.stat().st_mode)
        self._outputs.replace(folder)
        return dataclasses.replace(finished, tail=[line for line in finished.tail if line != bootstrap.WAITING])

    def close(self) -> None:
        """Ends the program, and removes its files."""
        self._context.stop.set()
        wait([self._finished])
        self._request_lock.close()
        remove_tree(self._folder)

    def _run(self) -> None:
        limits = Limits.from_settings()
        try:
            with self._importing:
                self._importing.enter_context(using_processors(Context(stop=self._context.stop)))
                self.has_started = True
                finished = isolation.run(
                    self.command.argv,
                    self._context,
                    reads=self.command.reads,
                    shown_as={self._inputs: self.job.cache},
                    writes=self._outputs,
                    # `serve` counts the time limit, from the request on.
                    limits=dataclasses.replace(limits, seconds=WAIT_SECONDS + limits.seconds),
                    env=self.command.env,
                )
            self._finished.set_result(finished)
        except Exception as error:
            self._finished.set_exception(error)

    def _expire(self) -> None:
        wait([self._finished], WAIT_SECONDS)
        for standby in _remove(lambda standby: standby is self):
            standby.close()

    def _relay(self, line: str) -> None:
        if line == bootstrap.WAITING:
            self._importing.close()
            return
        with self._log_lock:
            self._log(line)

    def _link(self, paths: Sequence[Path]) -> bool:
        """Returns False on a file system without hard links."""
        try:
            for source in {each for path in paths for each in (path, *path.rglob("*"))}:
                link = self._inputs / source.relative_to(self.job.cache)
                (link if source.is_dir() else link.parent).mkdir(parents=True, exist_ok=True)
                if not source.is_dir():
                    os.link(source, link)
        except OSError:
            return False
        return True


_waiting: list[Standby] = []
_lock = threading.Lock()


def start(command: Command, job: ExpectedJob) -> None:
    """Does nothing if the worker has as many standbys as it may."""
    with _lock:
        if len(_waiting) < WORKER.standby_programs:
            _waiting.append(Standby(command, job))
            _waiting[-1].start()


def run(command: Command, request: str, paths: Sequence[Path], folder: Path, context: Context) -> Finished | None:
    """Gives the request to a standby. Returns None if there is none for it."""
    for standby in _remove(lambda standby: standby.fits(command, paths), most=1):
        with contextlib.closing(standby):
            return standby.serve(request, paths, folder, context)
    return None


def dismiss(version: int) -> None:
    """Ends the standbys that a model version's job turned out not to need."""
    for standby in _remove(lambda standby: standby.job.version == version):
        standby.close()


def _remove(is_wanted: Callable[[Standby], bool], most: int | None = None) -> list[Standby]:
    """Takes standbys off the list. Whoever does so must close them."""
    with _lock:
        found = [standby for standby in _waiting if is_wanted(standby)][:most]
        _waiting[:] = [standby for standby in _waiting if standby not in found]
    return found
