import contextlib

from hypothesis import given
from hypothesis import strategies as st

from workers.cache import usage as module
from workers.cache.eviction import Evictor
from workers.cache.usage import CacheUsage

JOBS = st.integers(1, 4)


@contextlib.contextmanager
def task(home, evictor, usage, job, names):
    with evictor.holding() as hold, usage.recording("one", f"job-{job}") as note:
        for name in names:
            hold(path := home / "teams/one/files" / name)
            note(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        yield


def purge(home, evictor, usage, deleted):
    forgotten = usage.forget("one", [f"job-{job}" for job in deleted])
    return evictor.keep_only(home / "teams/one", lambda: usage.items("one")) and forgotten


def cached(home):
    return {path.name for path in home.glob("teams/one/files/*")}


@given(st.dictionaries(JOBS, st.sets(st.sampled_from("abcde"))), st.sets(JOBS))
def test_exactly_what_the_remaining_jobs_used_stays(tmp_path_factory, uses, deleted):
    home = tmp_path_factory.mktemp("home")
    parts = home, Evictor(home, ["teams/*/*"], 1000), CacheUsage(home)
    for job, names in uses.items():
        with task(*parts, job, names):
            pass
    assert purge(*parts, deleted)
    assert cached(home) == {name for job in uses.keys() - deleted for name in uses[job]}
    assert set(parts[2].ids("one", "job")) == uses.keys() - deleted


def test_the_task_of_a_deleted_job_keeps_its_files_until_it_ends(tmp_path):
    parts = tmp_path, Evictor(tmp_path, ["teams/*/*"], 1000), CacheUsage(tmp_path)
    with task(*parts, 1, "a"):
        assert (purge(*parts, [1]), cached(tmp_path)) == (False, {"a"})
    assert (purge(*parts, [1]), cached(tmp_path)) == (True, set())


def test_the_records_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_MOST_RECORDS", 2)
    usage = CacheUsage(tmp_path)
    for job in range(5):
        with usage.recording("one", f"job-{job}"):
            pass
    usage.forget_oldest("one")
    assert len(usage.ids("one", "job")) == 2
