import contextlib
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError
from django.db.utils import ConnectionHandler

WRITERS = 20


@pytest.fixture
def write_together(tmp_path, django_db_blocker):
    """Each writer has a thread and a connection. Gives their errors, and how many were trying as each one began to."""
    path, trying, crowds, start = tmp_path / "db", [], [], threading.Barrier(WRITERS)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE rows (n)")

    def watch(execute, sql, params, many, context):
        if context["connection"].connection.in_transaction:
            return execute(sql, params, many, context)
        trying.append(sql)
        crowds.append(len(trying))
        try:
            return execute(sql, params, many, context)
        finally:
            trying.pop()

    def write(number, timeout):
        described = {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "OPTIONS": {"timeout": timeout}}
        connection, insert = ConnectionHandler({"default": described})["default"], "INSERT INTO rows VALUES (1)"
        with contextlib.closing(connection), connection.cursor() as cursor, connection.execute_wrapper(watch):
            start.wait()
            try:
                for sql in ("BEGIN IMMEDIATE", insert, "COMMIT") if number % 2 else (insert,):
                    cursor.execute(sql)
            except OperationalError as error:
                return str(error)
        return None

    def run(timeout):
        with django_db_blocker.unblock(), ThreadPoolExecutor(WRITERS) as pool:
            return set(pool.map(write, range(WRITERS), [timeout] * WRITERS)), crowds

    return run


def test_only_one_thread_at_a_time_tries_for_the_lock(write_together):
    assert write_together(timeout=60) == ({None}, [1] * WRITERS)


def test_behind_a_stuck_writer_the_queue_gives_up_together(write_together, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as stuck:
        stuck.execute("BEGIN IMMEDIATE")
        errors, tries = write_together(timeout=0.5)
    assert (errors, len(tries) < WRITERS) == ({"database is locked"}, True)
    assert write_together(timeout=60)[0] == {None}
