"""Runs a sandboxed program in a second thread, while its stage does other work."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Generic, Self

from pydantic import BaseModel

from workers.attempts.attempt import Step
from workers.cache.entries import Cache
from workers.host.context import Context
from workers.sandbox.programs import Program, Reply


class ConcurrentRun(Generic[Reply]):
    """Starts the program at once. `result` waits for it.

    Its log lines are held back until `result` is called, so that a failure is diagnosed from one program's lines alone.
    """

    def __init__(self, step: Step, cache: Cache, kind: str, program: Program[Reply], request: BaseModel) -> None:
        self._step, self._own_step = step, Step(Context(self._log))
        self._waiting_lines: list[str] | None = []
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(1, kind)
        self._future = self._pool.submit(self._own_step.run, cache, kind, program, request)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def cancel(self) -> None:
        self._own_step.context.stop.set()
        self._pool.shutdown()

    def result(self) -> tuple[Path, Reply]:
        """Returns or raises what `Step.run` does."""
        with self._lock:
            for line in self._waiting_lines or ():
                self._step.context.log(line)
            self._waiting_lines = None
        made = self._step.context.result_of(self._future)
        self._step.hits += self._own_step.hits
        self._step.on_success()
        return made

    def _log(self, line: str) -> None:
        with self._lock:
            (self._step.context.log if self._waiting_lines is None else self._waiting_lines.append)(line)
