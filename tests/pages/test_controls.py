"""Follows every link and presses every button that a role is shown, so that new ones are checked too."""

from html.parser import HTMLParser
from urllib.parse import urlsplit

import pytest
from django.urls import resolve, reverse

from tests.pages.reading import text
from tests.pages.routes import PAGES


class _Controls(HTMLParser):
    """Of the page's content. The top bar's logo leads everyone to their own start."""

    def __init__(self, page, url):
        super().__init__()
        self.url, self.found, self.inside, self.action = url, set(), False, None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.inside |= tag == "main"
        if not self.inside:
            return
        if tag == "form":
            self.action = given.get("action", self.url) if given.get("method") == "post" else None
        elif tag == "a" and given["href"].startswith("/") and "/api/" not in given["href"]:
            self.found.add(("get", given["href"]))
        elif tag == "button" and given.get("type") != "button" and (action := given.get("formaction", self.action)):
            self.found.add(("post", action))

    def handle_endtag(self, tag):
        if tag == "form":
            self.action = None


def name_of(url):
    return resolve("/" + urlsplit(url).path.split("/", 3)[3]).url_name


def dead_ends(person, urls, undone):
    controls = set()
    for url in map(person.address, urls):
        response = person.pages.get(url)
        if response.status_code == 200 and response["Content-Type"].startswith("text/html"):
            controls |= _Controls(response.text, url).found
    assert controls
    found = []
    for method, url in sorted(controls):
        with undone():
            response = getattr(person.pages, method)(url)
        is_turned_away = method == "get" and response.status_code == 302 and name_of(response.url) != name_of(url)
        found += [f"{method} {url}"] if response.status_code == 403 or is_turned_away else []
    return found


@pytest.mark.parametrize("role", ["viewer", "member", "admin"])
def test_nobody_is_shown_a_control_that_they_cannot_use(address, add_person, owner, undone, role):
    urls, person = [address(name) for name in PAGES], add_person("someone", "vision", role)
    # The model is theirs, but deleting it would take the owner's job too.
    owner.team.models.get().versions.update(uploaded_by=person.user)
    assert dead_ends(person, urls, undone) == []


def test_nor_is_a_viewer_of_a_team_that_has_nothing_yet(add_person, undone):
    urls = [reverse(name) for name, arguments in PAGES.items() if not arguments]
    assert dead_ends(add_person("someone", "vision", "viewer"), urls, undone) == []


def test_a_viewer_reads_a_versions_notes(owner, version, add_person):
    owner.pages.post(version.get_absolute_url(), {"notes": "Night scenes"})
    assert "Night scenes" in text(add_person("someone", "vision", "viewer").pages.get(version.get_absolute_url()))
