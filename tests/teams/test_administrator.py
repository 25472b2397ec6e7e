"""The home's token belongs to one account, whatever becomes of the roles."""

from django.core.management import call_command

from edgeweb.teams import accounts, administrator
from tests.pages.reading import text
from tests.support.callers import Api
from tests.teams.support import make_token, opened_by, revoke_address, works


def restart(saved=""):
    return administrator.home_token(administrator.account(), saved)


def holder(secret):
    return accounts.token_with(secret).member.user.username


def test_the_first_start_makes_admin_even_if_a_member_was_added_before(add_person):
    add_person("early", "default")
    assert holder(restart()) == "admin"


def test_it_stays_theirs_without_any_right_and_goes_to_nobody_once_they_have_left(owner, teammate):
    secret = restart()
    call_command("add_member", "teammate", "vision", "--role=admin", "--operator")
    call_command("add_member", "owner", "vision", "--role=viewer", "--no-operator")
    assert restart(secret) == secret
    assert holder(restart()) == "owner"
    teammate.pages.post(f"/team/members/{owner.member.id}/remove")
    assert restart(secret) == ""
    assert [token.name for token in teammate.member.tokens.all()] == ["tests"]


def test_anothers_token_in_the_home_is_revoked(owner, teammate):
    assert holder(restart(teammate.api.token)) == "owner"
    assert not works(teammate.api)


def test_a_lost_home_token_is_replaced_without_harm_to_other_tokens(owner):
    lost, namesake = Api(restart()), make_token(owner.pages, "edgeweb up")
    child = make_token(opened_by(lost), "ci")
    assert [works(each) for each in (Api(restart()), lost, namesake, child)] == [True, False, True, True]


def test_a_second_server_gets_its_own_and_both_are_kept(owner):
    first = restart()
    second = administrator.home_token(administrator.account(), "", is_only_server=False)
    assert [restart(each) for each in (first, second)] == [first, second]
    assert works(Api(first))
    assert works(Api(second))


def test_the_home_token_is_explained_and_once_revoked_stays_so(owner):
    revoked = Api(restart())
    assert text(owner.pages.get("/tokens")).count("The server made this") == 1
    owner.pages.post(revoke_address(revoked))
    assert (works(Api(restart(revoked.token))), works(revoked)) == (True, False)
    assert "gave owner a new token edgeweb up" in text(owner.pages.get("/team/record"))
