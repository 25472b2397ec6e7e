"""Pairing a phone, the steps for one that is not allowed yet, and the self-test's button."""

from datetime import timedelta

import pytest
from django.utils import timezone

from edgeweb.fleet.models import Device, Pairing, SelfTest
from edgeweb.jobs import selftests
from edgeweb.jobs.models import Job
from edgeweb.library.models import ModelVersion
from edgeweb.modelfiles.signatures import TensorSpec
from edgeweb.protocol.backends import Readiness
from edgeweb.protocol.devices import Step
from edgeweb.protocol.pairing import PairingOutcome
from tests.pages.reading import text
from tests.support import samples
from tests.support.callers import ok
from tests.support.scheduling import overtaken, tick

IMAGE = TensorSpec(name="image", dtype="float32", shape=[1, 3, 16, 16])
INSPECTION = samples.INSPECTION.model_copy(update={"inputs": [IMAGE]})


def pair(person, stand_in, **typed):
    form = {"worker": stand_in.row.id, "address": " 192.168.1.20:37099", "code": "123 456"} | typed
    return text(person.pages.post("/devices/pair", form, follow=True))


def asked_of(stand_in, outcome=None):
    return ok(stand_in.api.post("/advert", stand_in.advert.model_copy(update={"pairing": outcome})))["pairing"]


def test_the_worker_gets_the_code_and_only_the_administrator_sees_its_answer(owner, teammate, stand_in):
    assert "Waiting for the phone" in pair(owner, stand_in, connect_port="192.168.1.20:40001")
    assert "is pairing with a phone" in pair(owner, stand_in)
    asked = asked_of(stand_in)
    assert (asked["address"], asked["code"], asked["connect_port"]) == ("192.168.1.20:37099", "123456", 40001)
    assert asked_of(stand_in, PairingOutcome(id=asked["id"], is_connected=False, message="<b>Refused</b>")) is None
    assert Pairing.objects.get().code == ""
    assert b"&lt;b&gt;Refused" in owner.pages.get("/devices").content
    page = text(teammate.pages.get("/devices"))
    assert ("Refused" in page, "only the server’s administrator" in page) == (False, True)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        *(({"address": f"{host}:37099"}, "private network") for host in ("127.0.0.1", "169.254.0.1", "192.0.2.1")),
        *(({"address": it}, "not an IP address") for it in ("phone.example:37099", "10.0.0.1", "[::1]:37099", "\0")),
        ({"address": "10.0.0.1:22"}, "not a port"),
        ({"connect_port": "65536"}, "not a port"),
        ({"code": "12345:"}, "six digits"),
        ({"worker": "x"}, "no longer on the list"),
    ],
)
def test_nothing_but_a_phones_address_and_code_is_passed_on(owner, stand_in, typed, words):
    assert words in pair(owner, stand_in, **typed)
    assert not Pairing.objects.exists()


def test_a_request_that_the_worker_missed_is_not_carried_out_later(owner, stand_in):
    pair(owner, stand_in)
    Pairing.objects.update(asked_at=timezone.now() - timedelta(minutes=2))
    assert (asked_of(stand_in), Pairing.objects.get().code) == (None, "")
    assert "did not answer" in text(owner.pages.get("/devices"))
    stand_in.fall_silent()
    assert "is not answering" in pair(owner, stand_in)


def test_a_known_phone_that_is_no_longer_allowed_shows_its_steps_until_it_is(owner, stand_in):
    steps = [Step(text="Add a rule.", command="sudo tee rules")]
    stand_in.advertise(devices=[samples.phone(state="unauthorized", platform=None, steps=steps)])
    page = text(owner.pages.get("/devices"))
    assert ("Add a rule. sudo tee rules" in page, "Self-test" in page) == (True, False)
    stand_in.advertise(devices=[samples.phone()])
    page = text(owner.pages.get("/devices"))
    assert ("Add a rule" in page, "Self-test" in page) == (False, True)


@pytest.fixture
def press(teammate, stand_in):
    phone = Device.objects.get(hardware_id="phone-1")

    def visit(method="post"):
        return text(getattr(teammate.pages, method)(f"/devices/{phone.id}/self-test", follow=True))

    return visit


def inspect(stand_in, **outcome):
    ok(stand_in.take(ModelVersion.objects.get(model__name="edgeweb-selftest")).finish(**outcome))
    tick()


def test_one_button_tests_every_backend_that_suits_the_device(teammate, outsider, stand_in, press):
    unready = samples.backend(id="unready", export=Readiness(ready=False, missing="No SDK.", fix="Set it."))
    others = [samples.backend(id="other", socs=["SM8550"]), samples.backend(id="writer", workloads=[])]
    stand_in.advertise(backends=[samples.backend(), *others, unready])
    assert "Inspecting the test model" in press()
    inspect(stand_in, inspection=INSPECTION)
    assert "2 to go" in press()
    first, second = Job.objects.order_by("id")
    assert {(job.target.device, job.created_by) for job in (first, second)} == {("phone-1", teammate.user)}
    stand_in.advance(first, "succeeded")
    stand_in.advance(second, "failed")
    page = press("get")
    for words in ("1 passed, 1 did not pass", "The runner crashed.", "Skipped", "No SDK. Set it."):
        assert words in page
    assert "Self-test 1 passed, 1 did not pass" in text(teammate.pages.get("/devices"))
    Device.objects.get(hardware_id="phone-1").teams.add(outsider.team)
    assert "1 passed" not in text(outsider.pages.get("/devices"))
    press()
    tick()
    assert Job.objects.count() == 4


def test_a_scheduler_that_was_frozen_does_not_start_a_self_test_again(stand_in, press):
    press()
    ok(stand_in.take(ModelVersion.objects.get(model__name="edgeweb-selftest")).finish(inspection=INSPECTION))
    with overtaken(selftests.advance_all):
        selftests.advance_all()
    assert Job.objects.count() == 2


def test_a_self_test_that_cannot_start_says_why(stand_in, press):
    press()
    inspect(stand_in, status="failed", findings=[samples.FINDING])
    assert "No worker could inspect the test model" in press("get")
    SelfTest.objects.all().delete()
    stand_in.advertise(devices=[])
    assert "Phone is offline" in press()
    assert not SelfTest.objects.exists()
