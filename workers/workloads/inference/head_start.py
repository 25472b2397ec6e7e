"""Starts a program on the request that a stage expects to make, while the stage is still working that request out."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Generic, Self

from pydantic import BaseModel

from workers.attempts.attempt import Step
from workers.cache.entries import Cache
from workers.host.context import Context
from workers.sandbox.programs import Program, Reply


class HeadStart(Generic[Reply]):
    """A wrong guess costs only time. Its lines and its failure are held back until it proves to be the right one."""

    def __init__(self, step: Step, cache: Cache, kind: str, program: Program[Reply], guess: BaseModel | None) -> None:
        self._step, self._work, self._guess = step, (cache, kind, program), guess
        self._early = Step(Context(self._log))
        self._held: list[str] | None = []
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(1, "head-start")
        self._future = self._pool.submit(self._early.run, cache, kind, program, guess) if guess else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._early.context.stop.set()
        self._pool.shutdown()

    def run(self, request: BaseModel) -> tuple[Path, Reply]:
        """As `Step.run`."""
        if not (self._future and request == self._guess):
            self._early.context.stop.set()
            return self._step.run(*self._work, request)
        with self._lock:
            for line in self._held or ():
                self._step.context.log(line)
            self._held = None
        made = self._step.context.result_of(self._future)
        self._step.hits += self._early.hits
        self._step.went_well()
        return made

    def _log(self, line: str) -> None:
        with self._lock:
            (self._step.context.log if self._held is None else self._held.append)(line)
