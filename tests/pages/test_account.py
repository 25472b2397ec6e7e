import pytest
from django.test import Client

from edgeweb.teams import accounts
from tests.pages.reading import text

OLD, NEW = "an old pass phrase", "a new pass phrase"
CHOICE = {"new_password1": NEW, "new_password2": NEW}


@pytest.fixture
def link(owner):
    return accounts.issue_sign_in_link(owner.user)


@pytest.fixture
def with_password(owner):
    owner.user.set_password(OLD)
    owner.user.save()
    owner.pages.force_login(owner.user)
    return owner


def can_sign_in(password):
    return Client().post("/sign-in", {"username": "owner", "password": password}).status_code == 302


def test_a_link_signs_in_once_and_then_says_how_to_get_another(link):
    assert "Deploy a model" in text(Client().get(link, follow=True))
    late = Client()
    assert "edgeweb sign-in" in text(late.get(link), 410)
    assert late.get("/").status_code == 302


def test_a_spent_link_does_not_trouble_someone_who_is_signed_in(link, client):
    client.get(link)
    assert client.get(link).url == "/"


def test_asking_only_for_a_links_headers_does_not_spend_it(link, client):
    client.head(link)
    assert client.get(link).url == "/"


@pytest.mark.parametrize(("wanted", "reached"), [("/jobs", "/jobs"), ("https://other.invalid/", "/")])
def test_signing_in_leads_on_only_within_the_site(with_password, client, wanted, reached):
    assert client.post("/sign-in", {"username": "owner", "password": OLD, "next": wanted}).url == reached


def test_a_wrong_password_is_refused(with_password, client):
    assert "do not match" in text(client.post("/sign-in", {"username": "owner", "password": NEW}))


def test_a_first_password_is_set_without_losing_the_session(owner):
    assert "Your password is saved" in text(owner.pages.post("/password", CHOICE, follow=True))
    assert can_sign_in(NEW)


def test_a_weak_password_is_refused(owner):
    assert "too short" in text(owner.pages.post("/password", {"new_password1": "abc", "new_password2": "abc"}))
    assert not can_sign_in("abc")


def test_changing_a_password_takes_the_old_one(with_password):
    with_password.pages.post("/password", CHOICE)
    assert not can_sign_in(NEW)
    with_password.pages.post("/password", CHOICE | {"old_password": OLD})
    assert can_sign_in(NEW)


def test_signing_out_ends_the_session(owner):
    assert owner.pages.post("/sign-out").url == "/sign-in"
    assert owner.pages.get("/").status_code == 302
