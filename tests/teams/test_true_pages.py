"""The account's and the team's pages report correctly what an action did, and what is allowed."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db.models import F
from django.test import Client

from edgeweb.jobs.models import Job
from edgeweb.teams.models import Team
from tests.pages.reading import text
from tests.teams.support import revoke_address
from tests.teams.test_people import NEWCOMER, link_from


def test_an_invitation_raises_the_role_of_someone_in_the_team(owner, add_person):
    viewer, link = add_person("viewer", "vision", "viewer"), link_from(owner, "admin")
    assert "takes the place of your present role, viewer" in text(viewer.pages.get(link))
    assert "You are now an admin of vision" in text(viewer.pages.post(link, follow=True))
    assert viewer.pages.get("/team/record").status_code == 200


@pytest.mark.parametrize("role", ["viewer", "admin"])
def test_an_invitation_that_gives_nothing_is_not_spent(owner, role):
    link = link_from(owner, role)
    assert "You are already in vision Your role stays admin" in text(owner.pages.post(link))
    assert f"{role} of vision" in text(Client().post(link, NEWCOMER, follow=True))


def test_names_that_differ_only_in_case_are_one_name(owner, add_person, capsys):
    add_person("ülo", "Übung")
    call_command("add_member", "ÜLO", "übung", "--role=admin")
    assert capsys.readouterr().err == "übung is the team Übung.\nThis is the ülo who is already in Übung.\n"
    assert "already exists" in text(Client().post(link_from(owner), NEWCOMER | {"username": "Ülo"}))
    assert "There is a team Übung already" in text(owner.pages.post("/teams", {"name": "ÜBUNG"}, follow=True))
    assert (User.objects.count(), Team.objects.count()) == (2, 2)


def test_older_usernames_that_differ_only_in_case_are_found_by_exact_spelling(owner):
    twin = User.objects.create(username="Owner")
    call_command("add_member", "Owner", "vision")
    assert twin.memberships.get().team == owner.team


@pytest.mark.parametrize("names", [(" ", "vision"), ("bob", "t" * 101)])
def test_the_command_refuses_what_cannot_be_a_name(owner, names):
    with pytest.raises(CommandError, match="cannot be a name"):
        call_command("add_member", *names)


def test_adding_a_team_says_so_and_where_one_now_is(owner):
    page = text(owner.pages.post("/teams", {"name": "audio"}, follow=True))
    assert "The team audio is added. You are now in it, as its admin." in page
    assert "leads back to vision" in page


def test_acting_on_what_has_gone_says_so(owner, teammate, stand_in):
    link_from(owner)
    stand_in.advertise(devices=[])
    phone = owner.team.devices.get(hardware_id="phone-1")
    for address, said in [
        (revoke_address(owner.api), "already revoked"),
        (f"/team/invitations/{owner.team.invitations.get().id}/withdraw", "already withdrawn"),
        (f"/team/members/{teammate.member.id}/remove", "That person is no longer in the team"),
        (f"/devices/{phone.id}/forget", "no longer on the list"),
    ]:
        assert said not in text(owner.pages.post(address, follow=True))
        assert said in text(owner.pages.post(address, follow=True))


@pytest.mark.parametrize(
    ("form", "page"),
    [
        ("/team/invitations", "/team"),
        ("/tokens/7/revoke", "/tokens"),
        ("/jobs/7/cancel", "/jobs/7"),
        ("/sign-out", "/"),
    ],
)
def test_opening_a_forms_address_leads_to_its_page(owner, form, page):
    for prefix in ("", f"/t/{owner.team.id}"):
        assert owner.pages.get(prefix + form).url == prefix + page


def test_a_refusal_names_someone_who_can_help(owner, teammate, outsider):
    assert "Only the server's administrator" in (page := text(outsider.pages.get("/workers"), 403))
    assert "ask" not in page.lower()
    assert "Only an admin of the team can, so ask one" in text(teammate.pages.get("/team/record"), 403)


def test_the_team_page_offers_no_change_that_would_be_refused(owner, add_person):
    def offered():
        return re.findall(r'aria-label="((?:Make|Remove) owner[^"]*)"', owner.pages.get("/team").text)

    assert offered() == []
    add_person("second", "vision", "admin")
    assert offered() == ["Make owner viewer", "Make owner member"]
    add_person("owner", "speech")
    assert "Remove owner" in offered()


def test_a_shorter_retention_counts_its_teams_jobs_and_waits_for_a_yes(owner, outsider, make_job):
    def question(days):
        return owner.pages.get("/team/retention/question", {"keep_days": days}).json()["question"]

    def kept():
        return Team.objects.get(id=owner.team.id).keep_days

    baseline, *_ = make_job(), make_job(), make_job(), make_job(by=outsider, run_on="none")
    owner.pages.post(f"/jobs/{baseline.id}/baseline", {"pin": ""})
    Job.objects.update(finished_at=F("finished_at") - timedelta(days=9, hours=23, minutes=30))
    make_job()
    assert "deletes no job yet" in question(11)
    assert "deletes 2 jobs of vision" in question(10)
    assert "deletes 2 jobs of vision" in text(owner.pages.post("/team/retention", {"keep_days": 10}))
    assert kept() is None
    owner.pages.post("/team/retention", {"keep_days": 10, "confirmed": "yes"})
    assert kept() == 10
    assert [question(days) for days in (10, 30, "", "x")] == [""] * 4
