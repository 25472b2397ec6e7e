import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse
from django.utils import timezone

from edgeweb.teams import accounts
from edgeweb.teams.models import ApiToken, SignInLink
from tests.support.callers import Api, ok, refusal


def secret_of(link):
    return link.strip().rpartition("/")[2]


def new_link_secret(person):
    return secret_of(ok(person.api.post("/sign-in-links"))["url"])


def test_a_link_signs_in_the_tokens_owner_once(owner, teammate):
    secret = new_link_secret(teammate)
    assert accounts.redeem_sign_in_link(secret).user == teammate.user
    assert accounts.redeem_sign_in_link(secret) is None


def test_a_link_expires(owner):
    secret = new_link_secret(owner)
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert accounts.redeem_sign_in_link(secret) is None


def test_a_session_cannot_make_links(owner):
    refusal(owner.pages.post("/api/v1/sign-in-links"), 401)


def test_a_link_is_no_token_and_a_token_no_link(owner):
    refusal(Api(new_link_secret(owner)).get("/jobs"), 401)
    assert accounts.redeem_sign_in_link(owner.api.token) is None


def test_secrets_are_not_stored(owner):
    secret = new_link_secret(owner)
    stored = str([*ApiToken.objects.values(), *SignInLink.objects.values()])
    assert secret not in stored
    assert owner.api.token not in stored


def test_a_deactivated_person_loses_token_session_and_links(owner):
    secret = new_link_secret(owner)
    owner.user.is_active = False
    owner.user.save()
    refusal(owner.api.get("/jobs"), 401)
    refusal(owner.pages.get("/api/v1/jobs"), 401)
    assert accounts.redeem_sign_in_link(secret) is None


def test_someone_who_left_the_team_loses_token_and_session(teammate):
    teammate.member.delete()
    refusal(teammate.api.get("/jobs"), 401)
    refusal(teammate.pages.get("/api/v1/jobs"), 401)


def test_a_new_person_has_no_password(owner):
    assert not owner.user.has_usable_password()


def test_add_member_prints_a_link_or_a_token(owner):
    link, token = io.StringIO(), io.StringIO()
    call_command("add_member", "newcomer", "vision", stdout=link)
    call_command("add_member", "newcomer", "vision", "--token", stdout=token)

    member = accounts.token_with(token.getvalue().strip()).member
    assert (member.team, member.is_admin) == (owner.team, False)
    assert accounts.redeem_sign_in_link(secret_of(link.getvalue())).user == member.user


def test_revoking_a_token_voids_the_links_that_it_fetched(teammate):
    secret = new_link_secret(teammate)
    teammate.pages.post(reverse("revoke-token", args=[teammate.member.tokens.get().id]))
    assert accounts.redeem_sign_in_link(secret) is None


def test_the_command_changes_admins_and_administrators_but_keeps_one_of_each(owner, teammate):
    for last in ("--role=viewer", "--no-operator"):
        with pytest.raises(CommandError, match="only"):
            call_command("add_member", "owner", "vision", last)
    call_command("add_member", "teammate", "vision", "--role=admin", "--operator")
    call_command("add_member", "owner", "vision", "--role=viewer", "--no-operator")
    assert [owner.pages.get(page).status_code for page in ("/workers", "/team/record")] == [403, 403]
    assert "took the administrator" in teammate.pages.get("/team/record").text


def test_the_command_says_when_a_name_is_already_someones(outsider, capsys):
    call_command("add_member", "outsider", "vision")
    assert "already in speech" in capsys.readouterr().err
