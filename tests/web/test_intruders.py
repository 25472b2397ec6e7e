"""Every page and API route, by every method, for those who may change nothing of a team's."""

import pytest
from django.apps import apps

from edgeweb.teams import membership
from tests.pages.routes import PAGES, PERSONAL, SECRET_NAMES
from tests.support import samples
from tests.support.callers import ok, streamed
from tests.web import routes

# What any visit may touch: the caller's own session, and when their token was last used.
_THE_CALLERS = {"sessions.Session", "teams.ApiToken", "teams.Receipt"}
_PERSONAL_ROUTE = "/sign-in-links"


def rows():
    models = [model for model in apps.get_models() if model._meta.label not in _THE_CALLERS]
    return {model._meta.label: list(model.objects.order_by("pk").values()) for model in models}


def requests(person, owner, address):
    """Each is a name and a call, at the team's own address."""
    job = owner.team.jobs.get()
    ids = {"job_id": job.id, "version_id": job.version_id, "sweep_id": owner.team.sweeps.get().id}
    ids["upload_id"] = ok(owner.api.post("/uploads", {"size": 10}))["id"]
    fields = {"model_version": job.version_id, "soc": "host", "backend": samples.BACKEND, "name": "x", "role": "admin"}
    made = []
    for name in PAGES:
        url = owner.address(address(name))
        made.append((f"GET {name}", lambda url=url: person.pages.get(url, follow=True)))
        made += [] if name in PERSONAL else [(f"POST {name}", lambda url=url: person.pages.post(url, fields))]
    for route in (route for route in routes.OF_MEMBERS if route.template != _PERSONAL_ROUTE):
        url = owner.address(f"/api/v1{route.path(**ids)}?jobs={job.id}&offset=0")
        made += [
            (str(route), lambda url=url, client=client, route=route: client.generic(route.method, url, "{}"))
            for client in (person.pages, person.api.client)
        ]
    return made


@pytest.mark.parametrize("who", ["viewer", "removed member", "removed from one team of two", "outsider"])
def test_people_without_write_access_change_nothing_and_only_a_viewer_reads(owner, outsider, add_person, address, who):
    person = (
        outsider if who == "outsider" else add_person("someone", "vision", "viewer" if who == "viewer" else "admin")
    )
    if who == "removed from one team of two":
        add_person("someone", "speech")
    if who.startswith("removed"):
        assert person.pages.get(owner.address("/jobs")).status_code == 200
        membership.remove(owner.member, person.member)
    walk = requests(person, owner, address)
    before, tokens, answered, told = rows(), list(owner.member.tokens.values("id")), set(), set()

    for name, send in walk:
        response = send()
        assert response.status_code in (200, 401, 403, 404), name
        body = streamed(response) if response.streaming else response.content
        answered |= {name} if response.status_code == 200 else set()
        told |= {name} if any(secret.encode() in body for secret in SECRET_NAMES) else set()

    assert (rows(), list(owner.member.tokens.values("id"))) == (before, tokens)
    assert len(walk) > 150
    if who == "viewer":
        assert all(name.startswith("GET ") for name in answered)
        assert told >= {"GET job", "GET history", "GET devices", "GET /jobs/{job_id}"}
    else:
        assert (answered, told) == (set(), set())
