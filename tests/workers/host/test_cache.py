import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.waiting import wait_until
from tests.workers.support import fails_with
from workers.cache import hashes
from workers.cache.entries import Cache
from workers.host import locks
from workers.host.context import Context
from workers.toolkits.base import Toolkit
from workers.toolkits.python import WheelToolkit


@pytest.fixture(autouse=True)
def own_toolkits(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEWEB_TOOLKITS", str(tmp_path / "toolkits"))


@dataclass
class Counted(Toolkit):
    name: str = "counted"
    installs: list = field(default_factory=list)

    def pins(self):
        return []

    def install(self, folder, context):
        self.installs.append(list(folder.iterdir()))
        time.sleep(0.1)


def test_an_entry_is_made_once_however_many_ask(tmp_path):
    made = []

    def make(folder):
        made.append(folder)
        time.sleep(0.1)

    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda key: Cache(tmp_path).get("kind", key, make, Context()), [1, 1, 1, 2]))
    assert len(made) == len({entry.folder for entry in entries}) == 2
    assert sum(entry.cached for entry in entries) == 2


def test_a_failure_leaves_no_entry(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise RuntimeError

    with pytest.raises(RuntimeError):
        Cache(tmp_path).get("kind", 1, fail, Context())
    entry = Cache(tmp_path).get("kind", 1, lambda folder: None, Context())
    assert (entry.cached, list(entry.folder.iterdir())) == (False, [])


def test_a_toolkit_is_installed_once_and_not_over_the_remains_of_a_crash():
    toolkit = Counted()
    (toolkit.folder / "remains").mkdir(parents=True)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(toolkit.ensure, [Context()] * 3)) == {toolkit.folder}
    assert toolkit.installs == [[]]


def test_a_failed_install_is_explained_and_leaves_nothing(monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    toolkit = WheelToolkit("absent", "edgeweb-absent==1", "any", ())
    with fails_with("toolkit-install-failed") as raised:
        toolkit.ensure(Context())
    assert "edgeweb-absent" in "".join(raised.value.findings[0].evidence)
    assert not toolkit.folder.exists()


def test_a_timed_run_waits_for_compiles_and_holds_new_ones_back():
    order, log = [], []

    def enter(lock, name):
        with lock(Context(log.append)):
            order.append(name)

    with ThreadPoolExecutor(2) as pool, locks.using_processors(Context()), locks.using_processors(Context()):
        pool.submit(enter, locks.quiet_machine, "run")
        wait_until(lambda: len(log) == 1, "the run to wait")
        pool.submit(enter, locks.using_processors, "later compile")
        wait_until(lambda: len(log) == 2, "the later compile to wait")
        assert order == []
    assert order == ["run", "later compile"]


@pytest.mark.parametrize("damage", [lambda path: path.write_text("bad!"), Path.unlink], ids=["changed", "removed"])
def test_a_damaged_entry_is_made_again_under_another_path(tmp_path, damage):
    def make(folder):
        (folder / "inner").mkdir()
        (folder / "inner/model").write_text("good")
        os.utime(folder / "inner/model", (1, 1))

    log = []
    first = Cache(tmp_path).get("export", 1, make, Context())
    damage(first.folder / "inner/model")
    second, third = (Cache(tmp_path).get("export", 1, make, Context(log.append)) for _ in range(2))
    assert (second.cached, third.cached, (third.folder / "inner/model").read_text()) == (False, True, "good")
    assert first.folder != second.folder == third.folder
    assert log == ["The cached export is damaged on the worker's disk, so it is made again"]


def test_damage_that_leaves_no_trace_is_found_once_the_hashes_are_forgotten(tmp_path):
    def get():
        return Cache(tmp_path).get("export", 1, lambda folder: (folder / "model").write_text("good"), Context())

    path = get().folder / "model"
    status = path.stat()
    path.write_text("bad!")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    hashes.forget()
    assert (get().folder / "model").read_text() == "good"
