"""Copies a migrated database and compiled runners into new homes, since making them takes many seconds each time."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from workers.host.context import Context
from workers.host.locks import locked

FOLDER_VARIABLE = "EDGEWEB_TESTS_FOLDER"
DATABASE = "edgeweb.sqlite3"
RUNNERS = Path("worker/shared/runner")


def populate(home, *, with_database):
    home.mkdir(mode=0o700, parents=True)
    if with_database:
        shutil.copy(_migrated_database(), home)
        (home / DATABASE).chmod(0o600)
    _copy_runners(_shared(), home)


def share_runners(home):
    _copy_runners(home, _shared())


@functools.cache
def _shared():
    """All processes of one test run use the same folder, which tests/conftest.py makes and removes.

    It is remembered, since some tests clear the environment.
    """
    return Path(os.environ[FOLDER_VARIABLE])


@functools.cache
def _migrated_database():
    home = _shared() / "migrated"
    with locked(home.with_suffix(".lock"), Context(), "the migrations"):
        if not home.exists():
            env = {"PATH": os.environ["PATH"], "EDGEWEB_HOME": str(home)}
            argv = [sys.executable, "-m", "edgeweb", "manage", "migrate", "--verbosity=0"]
            subprocess.run(argv, env=env, cwd=Path(__file__).parents[2], check=True)
    assert not home.joinpath(f"{DATABASE}-wal").exists()
    return home / DATABASE


def _copy_runners(source, target):
    """Copies the finished cache entries. The worker checks each by its hashes before it uses it."""
    with locked(_shared() / "runners.lock", Context(), "another copy"):
        for hashes in (source / RUNNERS).glob("*.hashes"):
            entry, copy = hashes.with_suffix(""), target / RUNNERS / hashes.name
            if entry.is_dir() and not copy.exists():
                shutil.copytree(entry, copy.with_suffix(""), symlinks=True)
                shutil.copy(hashes, copy)
