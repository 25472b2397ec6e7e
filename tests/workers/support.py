"""What the tests of the worker's lower layers share."""

import contextlib
import uuid

import psutil
import pytest

from edgeweb.common.findings import Problem
from tests.support.waiting import alive
from workers.host.context import Context


@contextlib.contextmanager
def fails_with(finding_id):
    with pytest.raises(Problem) as raised:
        yield raised
    [finding] = raised.value.findings
    assert finding.id == finding_id, finding
    assert finding.cause
    assert finding.fix


def cancelled_at(word):
    """A context that is cancelled as soon as `word` shows in its log."""
    context = Context(lambda line: word in line and context.stop.set())
    return context


class Sleepers:
    """A `sleep` command that no one else uses, whose processes can be found in any sandbox."""

    def __init__(self):
        self._seconds = f"600.{uuid.uuid4().int % 10**9}"

    def __str__(self):
        return f"sleep {self._seconds}"

    def running(self):
        everyone = psutil.process_iter(["cmdline"])
        return alive([process for process in everyone if self._is_one(process.info["cmdline"] or [])])

    def _is_one(self, argv):
        # toybox's setsid runs toybox's sleep without starting a new program.
        return argv in (["sleep", self._seconds], ["setsid", "sleep", self._seconds])
