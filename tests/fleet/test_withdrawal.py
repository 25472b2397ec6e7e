"""What is taken away from a person, a team or a worker stays taken, and the pages say so."""

import re
import shlex
import subprocess
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from edgeweb.fleet.models import Device, Worker
from tests.fleet.test_holds import FIRST, hold
from tests.fleet.test_registry import devices
from tests.pages.reading import text
from tests.support import samples
from tests.support.callers import ok
from tests.support.stand_in import StandIn


@pytest.fixture
def phone(stand_in):
    return Device.objects.get(hardware_id="phone-1")


@pytest.mark.parametrize("withdrawal", ["viewer", "viewer by command", "removal", "grant"])
def test_a_reservation_and_a_hold_end_with_the_right_to_them(owner, teammate, phone, withdrawal):
    teammate.pages.post(f"/devices/{phone.id}/reserve")
    ok(hold(teammate, FIRST))
    {
        "viewer": lambda: owner.pages.post(f"/team/members/{teammate.member.id}/role", {"role": "viewer"}),
        "viewer by command": lambda: call_command("add_member", "teammate", "vision", "--role=viewer"),
        "removal": lambda: owner.pages.post(f"/team/members/{teammate.member.id}/remove"),
        "grant": lambda: call_command("grant_device", "phone-1", "vision", "--revoke"),
    }[withdrawal]()
    phone.refresh_from_db()
    assert phone.reserver is None
    assert phone.held_until < timezone.now() + timedelta(seconds=3)
    assert hold(teammate, FIRST).status_code in (401, 403, 404)


def test_claims_outlast_a_promotion_and_the_demotion_of_another(owner, teammate, add_person, phone):
    teammate.pages.post(f"/devices/{phone.id}/reserve")
    ok(hold(teammate, FIRST))
    owner.pages.post(f"/team/members/{teammate.member.id}/role", {"role": "admin"})
    add_person("teammate", "speech", "viewer")
    add_person("third", "vision", "viewer")
    phone.refresh_from_db()
    assert phone.reserver == teammate.member
    assert phone.held_until > timezone.now() + timedelta(seconds=5)


@pytest.mark.parametrize("report", [samples.board(), samples.phone("board-1", state="unauthorized", platform=None)])
def test_a_device_that_was_dropped_from_the_list_returns_with_its_grants(owner, outsider, stand_in, report):
    stand_in.advertise(devices=[report])
    call_command("grant_device", "board-1", "Speech")
    call_command("grant_device", "board-1", "vision", "--revoke")
    stand_in.advertise(devices=[])
    assert devices(outsider) == {}
    assert "board-1" not in text(owner.pages.get("/workers"))
    stand_in.advertise(devices=[report])
    assert ("board-1" in devices(owner), "board-1" in devices(outsider)) == (False, True)


def test_a_forgotten_device_does_not_return_to_a_team_that_it_was_taken_from(owner, outsider, stand_in, phone):
    phone.teams.set([outsider.team])
    stand_in.advertise(devices=[])
    outsider.pages.post(f"/devices/{phone.id}/forget")
    stand_in.advertise(devices=[samples.phone()])
    assert "phone-1" not in devices(owner)
    assert "phone-1" in text(owner.pages.get("/workers"))


def test_a_revoked_workers_device_says_so_and_the_worker_returns_undrained(owner, stand_in):
    owner.pages.post(f"/workers/{stand_in.row.id}/drain", {"begin": ""})
    owner.pages.post(f"/workers/{stand_in.row.id}/revoke")
    card = text(owner.pages.get("/devices"))
    assert ("bench, was revoked" in card, "draining" in card, "Start it again" in card) == (True, False, False)
    assert "is revoked" in text(owner.pages.post(f"/workers/{stand_in.row.id}/drain", {"begin": ""}, follow=True))
    assert "already revoked" in text(owner.pages.post(f"/workers/{stand_in.row.id}/revoke", follow=True))
    owner.pages.post("/workers", {"name": "Bench"})
    assert list(Worker.objects.values_list("name", "revoked", "draining")) == [("bench", False, False)]


def test_only_a_revoked_worker_leaves_the_list_and_its_grants_wait_for_it(owner, outsider, stand_in, phone):
    phone.teams.set([outsider.team])
    remove = f"/workers/{stand_in.row.id}/remove"
    assert "Revoke it first" in text(owner.pages.post(remove, follow=True))
    owner.pages.post(f"/workers/{stand_in.row.id}/revoke")
    assert "off the list" in text(owner.pages.post(remove, follow=True))
    assert "bench" not in text(owner.pages.get("/workers"))
    assert devices(outsider) == {}
    StandIn("laptop", owner.team).advertise(devices=[samples.phone()])
    assert (list(devices(owner)), list(devices(outsider))) == ([], ["phone-1"])


def test_the_command_that_adds_a_worker_leaves_a_line_in_the_record(owner):
    call_command("add_worker", "rack", "Vision")
    call_command("add_worker", "RACK", "vision")
    record = text(owner.pages.get("/team/record"))
    assert "added the worker rack" in record
    assert "replaced the token of the worker rack" in record


def test_the_pages_command_names_a_program_that_a_clone_has(owner):
    program = re.search(r"TOKEN=\S+ (.+?) worker", text(owner.pages.post("/workers", {"name": "rack"})))[1]
    ran = subprocess.run([*shlex.split(program), "worker", "--help"], env={"PATH": "/usr/bin:/bin"}, check=False)
    assert ran.returncode == 0


def test_only_those_who_can_end_a_maintenance_are_offered_to(owner, teammate, outsider, phone):
    phone.teams.add(outsider.team)
    outsider.pages.post(f"/devices/{phone.id}/maintenance", {"begin": ""})
    offered = ["End maintenance" in text(person.pages.get("/devices")) for person in (outsider, owner, teammate)]
    assert offered == [True, True, False]
    assert "Another team has it in maintenance" in text(teammate.pages.get("/devices"))
