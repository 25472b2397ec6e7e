"""Revoking a token also ends every session, token, link and password with which its holder could keep access."""

import re
from datetime import timedelta

from django.test import Client
from django.utils import timezone

from edgeweb.fleet.models import Device
from tests.fleet.test_holds import FIRST, hold
from tests.pages.reading import text
from tests.support.callers import ok, refusal
from tests.teams.support import (
    CHOICE,
    NEW,
    OLD,
    give_password,
    is_signed_in,
    make_token,
    opened_by,
    revoke_address,
    signed_in,
    works,
)


def test_its_sessions_end_and_say_why_while_others_go_on(teammate):
    other = make_token(teammate.pages, "other")
    fetched, unrelated = opened_by(teammate.api), opened_by(other)
    assert "revoking it signs you out" in text(fetched.get("/tokens"))
    teammate.pages.post(revoke_address(teammate.api))
    for _ in ("first tab", "second tab"):
        assert "The token that signed you in was revoked." in text(fetched.get("/jobs", follow=True))
    refusal(fetched.get("/api/v1/jobs"), 401)
    assert "nothing was changed" in text(fetched.post("/password", CHOICE, follow=True))
    assert (signed_in("teammate", NEW), is_signed_in(unrelated), is_signed_in(teammate.pages)) == (None, True, True)


def test_signing_in_again_by_password_is_a_session_of_its_own(teammate):
    give_password(teammate)
    browser = opened_by(teammate.api)
    browser.post("/sign-in", {"username": "teammate", "password": OLD})
    teammate.pages.post(revoke_address(teammate.api))
    assert is_signed_in(browser)


def test_neither_an_invitation_nor_a_new_password_frees_a_session_of_its_token(teammate, outsider):
    give_password(teammate)
    invitation = outsider.pages.post("/team/invitations", {"name": "x", "role": "member"})
    browser, address = opened_by(teammate.api), revoke_address(teammate.api)
    browser.post(re.search(r"/join/\S+", text(invitation))[0])
    browser.post(f"/t/{teammate.team.id}/password", CHOICE | {"old_password": OLD})
    signed_in("teammate", NEW).post(address)
    assert not is_signed_in(browser)


def test_tokens_and_links_made_in_its_sessions_end_in_every_team(owner, teammate, add_person):
    elsewhere = add_person("owner", "speech")
    browser, here = opened_by(owner.api), f"/t/{owner.team.id}"
    child = make_token(browser, "child", f"/t/{elsewhere.team.id}")
    grandchild = make_token(opened_by(child), "grandchild", here)
    invitation = text(browser.post(f"{here}/team/invitations", {"name": "x", "role": "admin"}))
    reset = text(browser.post(f"{here}/team/members/{teammate.member.id}/reset"))
    own = make_token(owner.pages, "own", here)
    listed = "the token child, the token grandchild and 2 unused links for other people"
    assert listed in owner.pages.get(f"{here}/tokens").text

    assert f"With it went {listed}." in text(owner.pages.post(revoke_address(owner.api), follow=True))
    assert [works(each) for each in (child, grandchild, own, elsewhere.api)] == [False, False, True, True]
    for page in (invitation, reset):
        assert Client().get(re.search(r"/(join|reset)/\S+", page)[0]).status_code == 410


def test_a_first_password_that_it_set_ends_with_all_that_came_of_it(teammate):
    spare = make_token(teammate.pages, "spare")
    opened_by(teammate.api).post("/password", {"new_password1": OLD, "new_password2": OLD})
    by_password = signed_in("teammate", OLD)
    by_password.post("/password", CHOICE | {"old_password": OLD})
    later = make_token(by_password, "later")

    own = opened_by(spare)
    assert "and your password" in text(own.post(revoke_address(teammate.api), follow=True))
    assert (signed_in("teammate", NEW), is_signed_in(by_password), works(later)) == (None, False, False)
    assert (is_signed_in(own), works(spare)) == (True, True)


def test_a_password_that_the_revoker_has_typed_stays(teammate):
    opened_by(teammate.api).post("/password", CHOICE)
    browser = signed_in("teammate", NEW)
    later = make_token(browser, "later")
    browser.post(revoke_address(teammate.api))
    assert signed_in("teammate", NEW)
    assert works(later)


def test_leaving_one_team_ends_its_tokens_session_but_no_token_of_another(owner, teammate, add_person):
    elsewhere, browser = add_person("teammate", "speech"), opened_by(teammate.api)
    child = make_token(browser, "child", f"/t/{elsewhere.team.id}")
    owner.pages.post(f"/team/members/{teammate.member.id}/remove")
    assert "You were removed from the team vision" in text(browser.get("/jobs", follow=True))
    assert works(child)


def test_its_hold_ends_and_another_tokens_does_not(teammate, stand_in):
    other = make_token(teammate.pages, "other")
    ok(hold(teammate, FIRST))
    for api, is_kept in ((other, True), (teammate.api, False)):
        teammate.pages.post(revoke_address(api))
        left = Device.objects.get(hardware_id="phone-1").held_until - timezone.now()
        assert (left > timedelta(seconds=3)) == is_kept
