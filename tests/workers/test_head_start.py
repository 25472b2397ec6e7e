import threading

import pytest
from pydantic import BaseModel

from edgeweb.common.findings import Problem, problem
from workers.attempts.attempt import Step
from workers.cache.entries import Cache
from workers.host.context import Context
from workers.workloads.inference.head_start import HeadStart


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    """The machine's locks are kept with its toolkits, and waiting for another test's timed run adds a line."""
    monkeypatch.setenv("EDGEWEB_TOOLKITS", str(tmp_path / "toolkits"))


class Order(BaseModel):
    what: str


class Echo:
    """Stands in for a program."""

    key = "echo"

    def __init__(self):
        self.began, self.orders = threading.Event(), []

    def run(self, order, folder, context):
        self.orders.append(order.what)
        context.log(order.what)
        self.began.set()
        if order.what == "endless":
            context.sleep(3600)
        if order.what == "broken":
            raise problem("broken", "model", "It broke.", "Mend it.")
        (folder / "reply").write_text(order.what)

    def reply_in(self, folder):
        return (folder / "reply").read_text()


def run(tmp_path, guess, real):
    """The reply, the log, what the program was asked, and whether the stage counts as cached."""
    lines, program = [], Echo()
    step = Step(Context(lines.append))
    with HeadStart(step, Cache(tmp_path), "export", program, guess and Order(what=guess)) as early:
        assert not guess or program.began.wait(30)
        lines.append("reference")
        reply = early.run(Order(what=real))[1]
    return reply, lines, program.orders, all(step.hits)


@pytest.mark.parametrize("guess", ["model", None])
def test_the_work_is_done_once_and_its_lines_come_in_their_usual_place(tmp_path, guess):
    assert run(tmp_path, guess, "model") == ("model", ["reference", "model"], ["model"], False)


@pytest.mark.parametrize("guess", ["other", "endless", "broken"])
def test_a_wrong_guess_leaves_no_trace_however_it_went(tmp_path, guess):
    assert run(tmp_path, guess, "model") == ("model", ["reference", "model"], [guess, "model"], False)


def test_the_failure_of_a_right_guess_is_the_stages_own(tmp_path):
    with pytest.raises(Problem, match="It broke"):
        run(tmp_path, "broken", "broken")
