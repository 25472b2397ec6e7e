"""Fixtures for the server inside the test process: people, a stand-in worker, and models and jobs made through both.

    def test_a_teammate_sees_the_job(teammate, make_job):
        job = make_job("succeeded")
        assert teammate.api.get(f"/jobs/{job.id}").json()["status"] == "succeeded"
        assert teammate.pages.get(job.get_absolute_url()).status_code == 200

Django's models are imported inside the fixtures, because pytest loads this module before Django is set up.
"""

import contextlib

import pytest
from django.db import transaction


@pytest.fixture
def server(db, settings, tmp_path, monkeypatch):
    """An empty database and home. There is no Redis: the stand-in worker looks for its offers itself."""
    settings.HOME = tmp_path / "home"
    settings.HOME.mkdir()
    monkeypatch.setattr("edgeweb.scheduling.notifier.notify_worker", lambda worker, task: None)


@pytest.fixture
def undone(server):
    """`with undone(label):` rolls the database back afterwards, for many trials on one set of fixtures."""

    @contextlib.contextmanager
    def rolled_back(label=""):
        with transaction.atomic():
            try:
                yield
            except Exception as error:
                error.add_note(f"In the trial {label}")
                raise
            transaction.set_rollback(True)

    return rolled_back


@pytest.fixture
def add_person(server):
    from tests.support.callers import Person

    return Person.join


@pytest.fixture
def owner(add_person):
    return add_person("owner", "vision", "admin")


@pytest.fixture
def teammate(add_person):
    return add_person("teammate", "vision")


@pytest.fixture
def outsider(add_person):
    """An admin, but of another team."""
    return add_person("outsider", "speech", "admin")


@pytest.fixture
def stranger(server):
    from tests.support.callers import Person

    return Person.unknown()


@pytest.fixture
def stand_in(owner):
    """A worker of the owner's team, online with one backend and the devices `host-1` and `phone-1` (SM8650)."""
    from tests.support import samples
    from tests.support.stand_in import StandIn

    worker = StandIn("bench", owner.team)
    worker.advertise(devices=[samples.host(), samples.phone()])
    return worker


@pytest.fixture
def make_version(owner, stand_in):
    """`make_version(name, content=, inspection=, by=)` gives a ModelVersion that is ready."""
    from tests.support import samples

    def make(name="tiny", *, content=samples.ONNX, inspection=samples.INSPECTION, by=owner):
        version = by.add_version(name, content)
        if version.status == "inspecting":
            stand_in.take(version).finish(inspection=inspection)
            version.refresh_from_db()
        return version

    return make


@pytest.fixture
def version(make_version):
    return make_version()


@pytest.fixture
def make_job(owner, stand_in, make_version):
    """`make_job(state, by=, version=, outcome=, **request)` gives a Job, made through the real routes.

    The states are queued, preparing, prepared (waiting for its device), running, succeeded, failed and cancelled.
    `outcome` overrides fields of the worker's last Outcome. `stand_in.held(job)` is the task of a job in progress.
    """

    def make(state="succeeded", *, by=owner, version=None, outcome=None, **request):
        job = by.submit(version or make_version(by=by), **request)
        if state == "cancelled":
            by.api.post(f"/jobs/{job.id}/cancel")
        else:
            stand_in.advance(job, state, **(outcome or {}))
        return type(job).objects.get(id=job.id)

    return make


@pytest.fixture
def address(make_job, make_version, stand_in, owner):
    """`address(name)` is that page's address, for a job, model and device of the owner's."""
    from tests.pages.routes import addresses

    return addresses(make_job, make_version, stand_in, owner)
