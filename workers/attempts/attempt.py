"""Holds what the stages need during one attempt at one task: the assignment, caches, files and reporter."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from edgeweb.common.findings import Problem, in_words
from edgeweb.protocol.results import Stage, StageName
from edgeweb.protocol.tasks import BaseAssignment, JobAssignment, Outcome
from workers.attempts.diagnosis import Diagnosis
from workers.cache.entries import Cache
from workers.devices.inventory import Inventory
from workers.host.context import Context, Stopped
from workers.host.locks import using_processors
from workers.sandbox.programs import Program, Reply
from workers.uplink.files import TaskFiles
from workers.uplink.reporter import Reporter
from workers.uplink.sender import Sender

Value = TypeVar("Value")
Kind_co = TypeVar("Kind_co", bound=BaseAssignment, covariant=True)


@dataclass
class Step:
    """Tracks one running stage. The stage counts as cached if it made cache lookups and all of them hit."""

    context: Context
    hits: list[bool] = field(default_factory=list)
    kinds_found: set[str] = field(default_factory=set)  # Inputs and expected outputs are one kind, and one line.
    started: float = field(default_factory=time.monotonic)
    stage: Stage | None = None  # What the server is told.
    on_success: Callable[[], object] = lambda: None

    def wait_for(self, future: Future[Value]) -> Value:
        """Returns the result of a concurrent stage. The wait is not counted in this stage's duration."""
        began = time.monotonic()
        try:
            return self.context.result_of(future)
        finally:
            self.started += time.monotonic() - began

    def cached(self, cache: Cache, kind: str, ingredients: object, make: Callable[[Path], None]) -> Path:
        """Returns the folder of a cache entry, calling `make` to fill it on a miss."""

        def make_beside_others(folder: Path) -> None:
            with using_processors(self.context):
                make(folder)

        entry = cache.get(kind, ingredients, make_beside_others, self.context)
        self.hits.append(entry.cached)
        self.on_success()
        if entry.cached and kind not in self.kinds_found:
            self.kinds_found.add(kind)
            self.context.log(f"Found the {kind} in the cache")
        return entry.folder

    def run(self, cache: Cache, kind: str, program: Program[Reply], request: BaseModel) -> tuple[Path, Reply]:
        """Runs a sandboxed program unless its result is cached, and returns its folder and its reply.

        Every path in a request is named after its content, so the request can serve as the cache key.
        """
        ingredients = [program.key, request]
        folder = self.cached(cache, kind, ingredients, lambda folder: program.run(request, folder, self.context))
        return folder, program.reply_in(folder)


@dataclass(frozen=True)
class Attempt(Generic[Kind_co]):
    assignment: Kind_co
    reporter: Reporter
    files: TaskFiles
    inventory: Inventory
    cache: Cache  # The team's.
    shared_cache: Cache  # For what holds no model.
    scratch: Path
    diagnosis: Diagnosis
    outcome: Outcome  # Filled in along the way, so that a failed task still delivers what it had.
    sender: Sender = field(default_factory=Sender)

    def log(self, label: str, line: str) -> None:
        self.diagnosis.see(label, line)
        self.reporter.log(label, line)

    def context(self, label: str) -> Context:
        return Context(lambda line: self.log(label, line), self.reporter.stop)

    def run_uncached(self, program: Program[Reply], request: BaseModel, context: Context) -> tuple[Path, Reply]:
        """Runs a program in a new scratch folder. Returns the folder and the program's reply."""
        folder = Path(tempfile.mkdtemp(prefix="program-", dir=self.scratch))
        program.run(request, folder, context)
        return folder, program.reply_in(folder)

    @contextlib.contextmanager
    def stage(self, name: StageName, context: Context | None = None) -> Iterator[Step]:
        """Runs the block as a stage: reports its status and duration to the server, and diagnoses a failure."""
        stage = Stage(name=name, status="running")
        step = Step(context or self.context(name), stage=stage, on_success=lambda: self.diagnosis.take(name))
        step.context.check()
        self.reporter.update(stage)
        stage.status = "failed"
        try:
            yield step
            stage.status = "succeeded"
        except Stopped:
            stage.status = "cancelled"
            raise
        except Problem as failure:
            if failure.findings[0].stage:
                stage.status = "cancelled"  # The stage beside it failed.
            else:
                findings = self.diagnosis.of(name, failure.findings)
                failure.findings = [finding.model_copy(update={"stage": name}) for finding in findings]
                step.context.log(in_words(failure.findings))
            raise
        finally:
            stage.seconds = round(time.monotonic() - step.started, 3)
            stage.cached = stage.status == "succeeded" and bool(step.hits) and all(step.hits)
            self.reporter.update(stage)

    def publish(self, *paths: Path, prefix: str = "") -> None:
        """Makes each file an artifact of the job, under the file's own name."""
        self.outcome.artifacts += self.files.send_all({prefix + path.name: path for path in paths}).values()

    def publish_soon(self, *paths: Path, prefix: str = "") -> None:
        """Publishes the files meanwhile. Not for a task that has a timed run ahead, which the work would disturb."""
        self.sender.start(lambda: self.publish(*paths, prefix=prefix))


JobAttempt = Attempt[JobAssignment]
