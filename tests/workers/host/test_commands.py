import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.waiting import wait_until
from tests.workers.support import Sleepers, cancelled_at
from workers.host import commands
from workers.host.context import Context, Stopped
from workers.host.output import MAX_LINE_BYTES, Lines


def shell(script, context=None, timeout=60):
    return commands.run(["sh", "-c", script], context or Context(), timeout=timeout)


def test_both_streams_and_the_status_come_back():
    finished = shell("echo out; echo err >&2; printf unfinished; exit 3")
    assert (finished.status, finished.tail, finished.timed_out) == (3, ["out", "err", "unfinished"], False)


def test_a_signal_and_an_absent_program_have_a_shells_status():
    assert shell("kill -SEGV $$").status == 139
    assert commands.run(["/no/such/program"], Context(), timeout=5).status == 127


def test_the_workers_credentials_are_not_inherited(monkeypatch):
    monkeypatch.setenv("EDGEWEB_WORKER_TOKEN", "secret")
    monkeypatch.setenv("MIRROR", "kept")
    assert shell("echo $EDGEWEB_WORKER_TOKEN$MIRROR").tail == ["kept"]


def test_no_child_outlives_an_exit_a_timeout_or_a_cancel():
    sleepers = Sleepers()
    assert shell(f"{sleepers} & echo done").status == 0
    assert shell(f"{sleepers} & {sleepers}", timeout=0.2).timed_out
    with pytest.raises(Stopped):
        shell(f"{sleepers} & echo ready; {sleepers}", cancelled_at("ready"))
    wait_until(lambda: not sleepers.running(), "the children to end")


def lines_of(chunks):
    emitted = []
    lines = Lines(emitted.append)
    for chunk in chunks:
        lines.feed(chunk)
    lines.finish(0)
    return emitted


@given(st.lists(st.sampled_from([b"\r", b"\n", b"a", b"\xc3", b"\xa9", b"\0", b"x" * MAX_LINE_BYTES]), max_size=8))
def test_lines_do_not_depend_on_how_the_bytes_were_cut(chunks):
    emitted = lines_of(chunks)
    assert emitted == lines_of([b"".join(chunks)])
    assert all(len(line) <= MAX_LINE_BYTES and not set(line) & set("\r\n\0") for line in emitted)
