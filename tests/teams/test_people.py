import re
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from edgeweb.teams.models import ApiToken, Event, Invitation, Member, SignInAttempt
from tests.pages.reading import text
from tests.support.callers import Api, ok, refusal

PASSWORD = "correct horse staple"
NEWCOMER = {"username": "newcomer", "password1": PASSWORD, "password2": PASSWORD}


def link_from(admin, role="member"):
    page = text(admin.pages.post("/team/invitations", {"name": "a friend", "role": role}))
    return re.search(r"/join/\S+", page)[0]


def test_an_invitation_makes_one_account_with_its_role(owner):
    link, browser = link_from(owner, "viewer"), Client()
    assert link.removeprefix("/join/") not in str(list(Invitation.objects.values()))
    assert "Join vision" in text(browser.get(link))
    assert "already exists" in text(browser.post(link, NEWCOMER | {"username": "OWNER"}))
    assert "Viewer of vision" in text(browser.post(link, NEWCOMER, follow=True))
    assert "no longer works" in text(Client().post(link, NEWCOMER | {"username": "second"}), 410)
    assert not User.objects.filter(username="second").exists()
    assert "newcomer joined as viewer" in text(owner.pages.get("/team/record"))


def test_an_invitation_lapses_with_time_withdrawal_or_its_makers_role(owner, add_person):
    second = add_person("second", "vision", "admin")
    old = link_from(owner)
    Invitation.objects.update(expires_at=F("expires_at") - timedelta(days=8))
    withdrawn, orphaned = link_from(owner), link_from(second)
    owner.pages.post(f"/team/invitations/{owner.member.invitations.latest('id').id}/withdraw")
    owner.pages.post(f"/team/members/{second.member.id}/role", {"role": "member"})
    assert [Client().post(link, NEWCOMER).status_code for link in (old, withdrawn, orphaned)] == [410] * 3


def test_a_person_joins_a_second_team_and_switches_between_them(owner, outsider, make_job):
    job = make_job()
    outsider.pages.post(link_from(owner))
    assert "Switch to speech" in text(outsider.pages.get(job.get_absolute_url()))
    assert ok(outsider.api.get("/jobs")) == []
    assert "Switch to vision" in text(outsider.pages.get(outsider.address("/jobs")))
    assert outsider.pages.get(outsider.address(job.get_absolute_url())).status_code == 404


def test_a_team_keeps_an_admin_and_whoever_is_removed_loses_their_tokens(owner, teammate):
    for action, body in (("role", {"role": "viewer"}), ("remove", {})):
        assert "only admin" in text(owner.pages.post(f"/team/members/{owner.member.id}/{action}", body, follow=True))
    owner.pages.post(f"/team/members/{teammate.member.id}/remove")
    refusal(teammate.api.get("/jobs"), 401)
    assert teammate.pages.get("/jobs").status_code == 403


def test_only_the_first_admin_administers_the_server_and_adds_teams(owner, outsider):
    assert list(User.objects.filter(is_superuser=True)) == [owner.user]
    assert "There is a team speech already" in text(owner.pages.post("/teams", {"name": "speech"}, follow=True))
    assert "Admin of audio" in text(owner.pages.post("/teams", {"name": "audio"}, follow=True))
    assert Member.objects.filter(user=owner.user).count() == 2
    assert "added the team" in text(owner.pages.get("/team/record"))
    assert "added the team" not in text(outsider.pages.get("/team/record"))


def test_a_token_is_shown_once_stored_hashed_and_can_be_revoked(teammate):
    secret = re.search(r"EDGEWEB_TOKEN=(\S+)", text(teammate.pages.post("/tokens", {"name": "ci"})))[1]
    assert ok(Api(secret).get("/jobs")) == []
    stored = str([*ApiToken.objects.values(), *Event.objects.values()])
    assert secret not in text(teammate.pages.get("/tokens")) + stored
    token = ApiToken.objects.get(name="ci")
    assert token.used_at
    teammate.pages.post(f"/tokens/{token.id}/revoke")
    refusal(Api(secret).get("/jobs"), 401)


def test_guessing_is_throttled_without_locking_the_person_out_elsewhere(owner, teammate):
    owner.user.set_password(PASSWORD)
    owner.user.save()

    def sign_in(password, address="10.0.0.1", name="owner"):
        return teammate.pages.post(
            "/sign-in", {"username": name, "password": password}, REMOTE_ADDR=address
        ).status_code

    assert [sign_in("wrong", name=" " * number + "owner") for number in range(6)] == [200] * 5 + [429]
    assert (sign_in(PASSWORD), sign_in(PASSWORD, "10.0.0.2")) == (429, 302)
    SignInAttempt.objects.update(at=F("at") - timedelta(minutes=16))
    assert sign_in(PASSWORD) == 302
    assert [sign_in("wrong", f"10.0.1.{number}") for number in range(31)][-2:] == [200, 429]
    assert [sign_in("wrong", "10.0.2.1", f"name{number}") for number in range(51)][-2:] == [200, 429]


def test_the_record_says_who_did_what_to_jobs_and_models(owner, teammate, make_job):
    job = make_job("cancelled", by=teammate)
    assert [str(event) for event in owner.team.events.order_by("id")] == [
        "teammate uploaded tiny v1",
        f"teammate started job {job.id}: tiny v1 with sample-cpu for host",
        f"teammate cancelled job {job.id}",
    ]


def test_a_link_made_on_the_servers_own_machine_points_to_its_shared_address(owner, monkeypatch):
    monkeypatch.setattr("edgeweb.common.home.public_url", lambda: "http://192.0.2.7:8000")
    made = owner.pages.post("/team/invitations", {"name": "a friend", "role": "member"}, HTTP_HOST="127.0.0.1:8000")
    assert "http://192.0.2.7:8000/join/" in text(made)
