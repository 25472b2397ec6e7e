"""Chooses the programs that import their frameworks while a model is inspected, for the job that will follow."""

import contextlib
import dataclasses
import os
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

# These say nothing about the upload, so they must not fail its inspection.
_LEFT_FOR_THE_JOB_TO_REPORT = (NotReady, Problem, OSError)


@contextlib.contextmanager
def started(attempt: Attempt[InspectAssignment], format: str) -> Iterator[None]:
    """Starts one for each core that the block leaves free, and the others after it.

    If the block fails they are ended again, since no job can follow then.
    """
    job = standby.ExpectedJob(attempt.assignment.version, attempt.cache.root, attempt.scratch.parent)
    backend = BACKENDS.get(attempt.assignment.backend.strip().lower())
    programs, free_cores = first_programs(backend, format) if backend else [], len(os.sched_getaffinity(0)) - 1
    try:
        _start(programs[:free_cores], job)
        yield
        _start(programs[free_cores:], job)
    except BaseException:
        standby.dismiss(job.version)
        raise


def first_programs(backend: Backend, format: str) -> list[Program[Any]]:
    """Returns a job's reference, and its first conversion or its exporter, the more urgent one first."""
    route = routes.routes_to(backend.describe().formats).get(format)
    # Only the inspection of a Hugging Face model tells which workload it is for, and so which programs it needs.
    if route is None or format == "huggingface":
        return []
    if route:
        return [FORMATS[format].reference, route[0].program]  # A conversion waits for the reference.
    with contextlib.suppress(*_LEFT_FOR_THE_JOB_TO_REPORT):
        destination = dataclasses.replace(readiness.here(backend), format=format)
        return [backend.exporter(destination).program, FORMATS[format].reference]
    return []


def _start(programs: list[Program[Any]], job: standby.ExpectedJob) -> None:
    with contextlib.suppress(*_LEFT_FOR_THE_JOB_TO_REPORT):
        for program in programs:
            program.stand_by(job)
