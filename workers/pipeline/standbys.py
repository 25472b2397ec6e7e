"""Chooses the programs that import their frameworks while a model is inspected, for the job that will follow."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

from edgeweb.common.findings import Problem
from edgeweb.protocol.tasks import InspectAssignment
from workers.attempts.attempt import Attempt
from workers.backends import readiness
from workers.backends.base import Backend
from workers.backends.registry import BACKENDS
from workers.formats import routes
from workers.formats.registry import FORMATS
from workers.host.supplies import NotReady
from workers.sandbox import standby
from workers.sandbox.programs import Program


@contextlib.contextmanager
def started(attempt: Attempt[InspectAssignment], format: str) -> Iterator[None]:
    """Starts them, and ends them again if the block fails, since no job can follow then."""
    job = standby.ExpectedJob(attempt.assignment.version, attempt.cache.root, attempt.scratch.parent)
    try:
        if backend := BACKENDS.get(attempt.assignment.backend.strip().lower()):
            # The job itself will name such a failure, which says nothing about the upload.
            with contextlib.suppress(NotReady, Problem, OSError):
                for program in first_programs(backend, format):
                    program.stand_by(job)
        yield
    except BaseException:
        standby.dismiss(job.version)
        raise


def first_programs(backend: Backend, format: str) -> list[Program[Any]]:
    """Returns a job's first conversion or its exporter, and then its reference, which has less to import."""
    route = routes.routes_to(backend.describe().formats).get(format)
    # Only the inspection of a Hugging Face model tells which workload it is for, and so which programs it needs.
    if route is None or format == "huggingface":
        return []
    try:
        destination = dataclasses.replace(readiness.here(backend), format=format)
        first = route[0].program if route else backend.exporter(destination).program
    except (NotReady, Problem):  # The job itself will say so.
        return []
    return [first, FORMATS[format].reference]
