"""Helpers that sign in, and make and revoke tokens, as a person would."""

import re

from django.test import Client

from edgeweb.teams import accounts
from tests.pages.reading import text
from tests.support.callers import Api, ok

OLD, NEW = "an old pass phrase", "a new pass phrase"
CHOICE = {"new_password1": NEW, "new_password2": NEW}


def opened_by(api):
    """A browser that has followed a link which the token fetched."""
    browser = Client()
    browser.get(ok(api.post("/sign-in-links"))["url"])
    return browser


def signed_in(username, password):
    """A browser, or None if the password is refused."""
    browser = Client()
    return (
        browser if browser.post("/sign-in", {"username": username, "password": password}).status_code == 302 else None
    )


def give_password(person, password=OLD):
    person.user.set_password(password)
    person.user.save()
    person.pages.force_login(person.user)


def make_token(browser, name, prefix=""):
    return Api(re.search(r"EDGEWEB_TOKEN=(\S+)", text(browser.post(f"{prefix}/tokens", {"name": name})))[1])


def revoke_address(api):
    token = accounts.token_with(api.token)
    return f"/t/{token.member.team_id}/tokens/{token.id}/revoke"


def works(api):
    return api.get("/jobs").status_code == 200


def is_signed_in(browser):
    return browser.get("/jobs").status_code != 302
