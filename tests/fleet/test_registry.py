import io

import pytest
from django.core.management import CommandError, call_command

from edgeweb.fleet.models import Worker
from edgeweb.protocol.backends import Readiness
from edgeweb.protocol.tasks import Hello
from tests.support import samples
from tests.support.callers import Api, ok, refusal
from tests.support.stand_in import StandIn


def devices(person):
    return {device["id"]: device for device in ok(person.api.get("/devices"))}


def test_a_workers_devices_go_to_its_team_alone(stand_in, teammate, outsider):
    phone = devices(teammate)["phone-1"]
    described = {"state": "online", "kind": "hardware", "soc": "SM8650", "os": "android", "worker": "bench"}
    assert phone.items() >= described.items()
    assert devices(outsider) == {}


def test_an_unplugged_phone_is_remembered_and_comes_back(owner, stand_in):
    stand_in.advertise(devices=[])
    phone = devices(owner)["phone-1"]
    assert (phone["state"], phone["soc"]) == ("offline", "SM8650")
    assert "Plug it in" in phone["advice"]

    stand_in.advertise(devices=[samples.phone(address="another-port")])
    assert devices(owner)["phone-1"].items() >= {"state": "online", "address": "another-port"}.items()


def test_boards_and_devices_never_described_are_forgotten_when_they_go(owner, stand_in):
    stand_in.advertise(devices=[samples.board(), samples.phone("locked", state="unauthorized", platform=None)])
    assert devices(owner)["board-1"]["kind"] == "emulator"
    assert devices(owner)["locked"]["os"] is None
    stand_in.advertise(devices=[])
    assert set(devices(owner)) == {"host-1", "phone-1"}


def test_a_phone_that_cannot_be_asked_keeps_its_description(owner, stand_in):
    stand_in.advertise(devices=[samples.phone(state="unauthorized", advice="Tap Allow.", platform=None, soc=None)])
    expected = {"state": "unauthorized", "advice": "Tap Allow.", "soc": "SM8650", "abi": "aarch64"}
    assert devices(owner)["phone-1"].items() >= expected.items()


def test_a_silent_workers_devices_are_offline_and_its_backends_stay(owner, stand_in):
    stand_in.fall_silent()
    assert {device["state"] for device in devices(owner).values()} == {"offline"}
    assert "bench, is not answering" in devices(owner)["host-1"]["advice"]
    assert [backend["id"] for backend in ok(owner.api.get("/backends"))] == [samples.BACKEND]


def test_a_phone_moves_to_another_host_only_once_the_first_has_lost_it(owner, outsider, stand_in):
    laptop = StandIn("laptop", outsider.team)
    laptop.advertise(devices=[samples.phone()])
    assert devices(owner)["phone-1"]["worker"] == "bench"

    stand_in.advertise(devices=[])
    laptop.advertise()
    assert devices(owner)["phone-1"].items() >= {"worker": "laptop", "state": "online"}.items()
    assert devices(outsider) == {}


def test_a_backend_is_shown_as_its_readiest_worker_has_it(owner, stand_in):
    StandIn("laptop", owner.team).advertise(backends=[samples.backend(export=Readiness(ready=False))])
    assert ok(owner.api.get("/backends")) == [samples.backend().model_dump()]


def test_the_catalogue_is_served(owner):
    assert {"host", "arm64", "SA8295"} < {soc["id"] for soc in ok(owner.api.get("/socs"))}


def test_add_worker_replaces_the_token(stand_in):
    printed = io.StringIO()
    call_command("add_worker", "bench", "vision", stdout=printed)
    refusal(stand_in.api.post("/hello", {}), 401)
    assert ok(Api(printed.getvalue().strip()).post("/worker/hello", Hello()))["queue"] == Worker.objects.get().queue


def test_a_device_is_granted_and_revoked(stand_in, outsider):
    call_command("grant_device", "phone-1", "speech")
    assert set(devices(outsider)) == {"phone-1"}
    call_command("grant_device", "phone-1", "speech", "--revoke")
    stand_in.advertise()
    assert devices(outsider) == {}


@pytest.mark.parametrize(
    "command", ["add_worker laptop nobody", "grant_device phone-1 nobody", "grant_device nothing vision"]
)
def test_commands_refuse_unknown_names(stand_in, command):
    with pytest.raises(CommandError):
        call_command(*command.split())
