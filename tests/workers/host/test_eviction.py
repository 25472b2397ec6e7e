import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import wait_until
from workers.cache.entries import Cache
from workers.cache.eviction import Evictor
from workers.host.context import Context


@pytest.fixture
def evictor(tmp_path):
    return Evictor(tmp_path, ["teams/*/*"], limit=250)


@pytest.fixture
def use(tmp_path, evictor):
    """As a task that needs one entry of 100 bytes. Says whether it was there."""

    def use(name, hold=None):
        with evictor.holding() as own:
            cache = Cache(tmp_path / "teams/one", hold or own)
            return cache.get("export", name, lambda folder: (folder / name).write_text(name * 100), Context()).cached

    return use


def entries(home):
    return "".join(sorted(path.name for path in home.glob("teams/one/export/*/*")))


def test_the_least_recently_used_leave_until_the_rest_fit(tmp_path, evictor, use):
    assert [use(name) for name in "abcda"] == [False, False, False, False, True]
    assert evictor.trim() == 200
    assert entries(tmp_path) == "ad"
    assert len(list(tmp_path.glob("teams/one/export/*.*"))) == 4, "only the locks and hashes of those that stay"
    assert evictor.trim() == 0
    assert not use("b")


def test_what_a_running_task_holds_stays_even_over_the_limit(tmp_path, evictor, use):
    with evictor.holding() as hold:
        for name in "abc":
            use(name, hold)
        use("a")
        use("d")
        evictor.trim()
        assert entries(tmp_path) == "abc"
    assert evictor.trim() == 100
    assert entries(tmp_path) == "ab", "the last that a task made may depend on the others"


def test_a_fetched_file_that_is_linked_into_an_entry_counts_once(tmp_path, evictor, use):
    use("a")
    use("b")
    (fetched := tmp_path / "teams/one/files/hash").parent.mkdir()
    with evictor.holding() as hold:
        hold(fetched)
        os.link(next(tmp_path.glob("teams/one/export/*/a")), fetched)
        modified = fetched.stat().st_mtime_ns
    assert evictor.trim() == 0
    use("c")
    assert evictor.trim() == 100
    assert (entries(tmp_path), fetched.stat().st_mtime_ns) == ("c", modified)
    use("d")
    evictor.trim()
    assert (entries(tmp_path), fetched.exists()) == ("cd", False)


def test_what_is_being_made_is_cleared_only_at_the_start(tmp_path, evictor):
    (partial := tmp_path / "teams/one/files/.download.partial").parent.mkdir(parents=True)
    partial.write_bytes(bytes(1000))
    evictor.trim()
    assert partial.exists()
    evictor.clear_leftovers()
    assert not partial.exists()


def test_tasks_that_end_during_the_pause_after_a_trim_share_the_next(evictor, use, monkeypatch):
    monkeypatch.setattr("workers.cache.eviction._TRIM_PAUSES", 10**9)
    for name in "abc":
        use(name)
    stop = threading.Event()
    assert evictor.trim_when_due(stop) == 100
    use("d")
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(evictor.trim_when_due, stop) for _ in range(3)]
        try:
            wait_until(lambda: sum(call.done() for call in calls) == 2)
        finally:
            stop.set()
    assert ([call.result() for call in calls], evictor.trim()) == ([0, 0, 0], 100)


def test_tasks_that_end_during_a_trim_share_the_next(evictor, monkeypatch):
    monkeypatch.setattr("workers.cache.eviction._TRIM_PAUSES", 10**9)
    stop, later, trim = threading.Event(), [], evictor.trim

    def slow_trim():
        monkeypatch.setattr(evictor, "trim", lambda: 1)
        later.extend(pool.submit(evictor.trim_when_due, stop) for _ in range(3))
        wait_until(lambda: sum(call.done() for call in later) >= 2)
        return trim()

    monkeypatch.setattr(evictor, "trim", slow_trim)
    with ThreadPoolExecutor() as pool:
        try:
            evictor.trim_when_due(stop)
        finally:
            stop.set()
    assert [call.result() for call in later] == [0, 0, 0]


def test_a_full_disk_is_trimmed_without_a_pause(evictor, use, monkeypatch):
    monkeypatch.setattr("workers.cache.eviction._TRIM_PAUSES", 10**9)
    use("a")
    stop = threading.Event()
    assert evictor.trim_when_due(stop) == 0
    stop.set()  # So that a wait for the pause would return nothing.
    monkeypatch.setattr("workers.cache.eviction._SPARE_BYTES", 10**18)
    assert evictor.trim_when_due(stop) == 100
