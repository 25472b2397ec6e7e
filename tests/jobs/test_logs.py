import errno
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.jobs.logfiles import logs
from tests.support.callers import ok, refusal

LINES = st.lists(st.text().map(lambda text: f"{text}\n"), min_size=1, max_size=12)


@given(lines=LINES, data=st.data())
def test_however_batches_are_resent_each_line_appears_once(tmp_path_factory, lines, data):
    path = tmp_path_factory.getbasetemp() / "resent.log"
    logs.begin(path, "An earlier attempt")
    earlier, arrived = path.read_bytes(), 0
    batches = data.draw(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 4))))
    for first, count in [*batches, (len(lines), len(lines))]:
        first = min(first, arrived)
        logs.write_at(path, len(earlier + "".join(lines[:first]).encode()), "".join(lines[first : first + count]))
        arrived = max(arrived, min(first + count, len(lines)))
        assert path.read_bytes() == earlier + "".join(lines[:arrived]).encode()


def test_a_gap_is_refused(stand_in, make_job):
    task = stand_in.held(make_job("running"))
    assert refusal(task.progress("late\n", offset=task.log_bytes + 1))["id"] == "log-gap"


def test_a_nul_does_not_shift_the_offsets(stand_in, make_job):
    job = make_job("running")
    ok(stand_in.held(job).progress("a\0b\n"))
    ok(stand_in.held(job).progress("next\n"))
    assert job.log_path.read_text().endswith("a?b\nnext\n")


@pytest.mark.parametrize("run_on", ["auto", "none"])
def test_a_line_left_unfinished_is_closed(stand_in, make_job, run_on):
    job = make_job("preparing", run_on=run_on)
    ok(stand_in.held(job).progress("half a li"))
    ok(stand_in.held(job).finish())
    assert "half a li\n" in job.log_path.read_text()


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), OperationalError("database or disk is full")])
def test_an_ending_that_was_not_committed_leaves_no_line_behind(stand_in, make_job, monkeypatch, error):
    job = make_job("running")
    task = stand_in.held(job)
    with monkeypatch.context() as patch:
        patch.setattr("edgeweb.storage.store.save", Mock(side_effect=error))
        assert refusal(task.finish(), 503)["id"] == "server-disk-full"
    ok(task.progress("the last words\n"))
    ok(task.finish())
    *_, last_words, ending = job.log_path.read_text().splitlines()
    assert (last_words, ending[13:]) == ("the last words", "[job] The job succeeded")
    assert job.log_path.read_text().count("The job succeeded") == 1
