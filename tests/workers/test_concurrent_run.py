import threading

import pytest
from pydantic import BaseModel

from edgeweb.common.findings import Problem, problem
from workers.attempts.attempt import Step
from workers.attempts.concurrent_run import ConcurrentRun
from workers.cache.entries import Cache
from workers.host.context import Context


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    """The machine's locks are kept with its toolkits, and waiting for another test's timed run adds a line."""
    monkeypatch.setenv("EDGEWEB_TOOLKITS", str(tmp_path / "toolkits"))


class Request(BaseModel):
    what: str


class Echo:
    """Stands in for a program."""

    key = "echo"

    def __init__(self):
        self.began, self.requests = threading.Event(), []

    def run(self, request, folder, context):
        self.requests.append(request.what)
        context.log(request.what)
        self.began.set()
        if request.what == "endless":
            context.sleep(3600)
        if request.what == "broken":
            raise problem("broken", "model", "It broke.", "Fix it.")
        (folder / "reply").write_text(request.what)

    def reply_in(self, folder):
        return (folder / "reply").read_text()


def run(tmp_path, what, *, wanted=True):
    """The reply, the log, what the program was asked, and the stage's cache hits."""
    lines, program = [], Echo()
    step = Step(Context(lines.append))
    with ConcurrentRun(step, Cache(tmp_path), "export", program, Request(what=what)) as running:
        assert program.began.wait(30)
        lines.append("reference")
        reply = running.result()[1] if wanted else None
    return reply, lines, program.requests, step.hits


def test_the_work_is_done_once_and_its_lines_come_after_those_of_the_stage(tmp_path):
    assert run(tmp_path, "model") == ("model", ["reference", "model"], ["model"], [False])


@pytest.mark.parametrize("what", ["model", "endless", "broken"])
def test_a_run_whose_result_is_not_wanted_leaves_no_trace(tmp_path, what):
    assert run(tmp_path, what, wanted=False) == (None, ["reference"], [what], [])


def test_its_failure_is_the_stages_own(tmp_path):
    with pytest.raises(Problem, match="It broke"):
        run(tmp_path, "broken")
