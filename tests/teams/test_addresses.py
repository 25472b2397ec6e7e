"""One person in two teams, with a tab in each."""

import re

import pytest

from edgeweb.teams import accounts
from edgeweb.teams.models import Invitation
from tests.pages.reading import HTMX, text
from tests.pages.routes import PAGES
from tests.support import samples
from tests.support.callers import ok, refusal


@pytest.fixture
def speech(owner):
    """The owner's second team, which is also the one that they used last."""
    team = accounts.add_member("owner", "speech", "admin").team
    assert "Admin of speech" in text(owner.pages.get(f"/t/{team.id}/jobs"))
    return team


def test_every_page_names_its_team_and_keeps_its_links_and_forms_in_it(owner, speech, address, undone):
    for name in PAGES:
        with undone(name):
            response = owner.pages.get(owner.address(address(name)), follow=True)
            if "html" not in response["Content-Type"]:
                continue
            links = re.findall(r'\b(?:href|action|formaction|hx-get|data-[a-z]+)="(/[^"]*)"', response.text)
            elsewhere = {link for link in links if not link.startswith((owner.address("/"), "/static/"))}
            assert elsewhere <= {f"/t/{speech.id}/jobs"}
            assert ('<span id="current-team">vision</span>' in response.text) == bool(elsewhere)


def test_a_form_acts_on_the_team_in_its_address(owner, speech):
    owner.pages.post(owner.address("/team/invitations"), {"name": "Someone", "role": "member"})
    assert Invitation.objects.get().team == owner.team
    ok(owner.pages.post(f"/t/{speech.id}/api/v1/uploads", {"size": 1}, "application/json"))
    assert (owner.team.uploads.count(), speech.uploads.count()) == (0, 1)


def test_a_post_that_names_no_team_is_refused_for_someone_in_several(owner, speech):
    assert "several teams" in text(owner.pages.post("/team/invitations", {"name": "Someone", "role": "member"}), 403)
    refusal(owner.pages.post("/api/v1/uploads", {"size": 1}, "application/json"), 403)
    assert not Invitation.objects.exists()


@pytest.mark.parametrize(
    "link", ["/jobs/{job}", "/models/{version}", "/sweeps/{sweep}", "/compare?jobs={job}", "/?model_version={version}"]
)
def test_a_link_without_a_team_opens_in_the_team_of_what_it_names(owner, make_job, speech, link):
    job = make_job()
    sweep = owner.team.sweeps.create(version=job.version, socs=["host"])
    sweep.jobs.add(job)
    link = link.format(job=job.id, version=job.version_id, sweep=sweep.id)
    assert "Admin of vision" in text(owner.pages.get(link))


@pytest.mark.parametrize("name", [name for name, arguments in PAGES.items() if "job_id" in arguments])
def test_every_address_of_a_deleted_job_says_so_whichever_team_was_used_last(owner, speech, address, name):
    job = owner.team.jobs.get()
    owner.pages.post(owner.address(f"/jobs/{job.id}/delete"))
    owner.pages.get(f"/t/{speech.id}/jobs")
    send = owner.pages.post if "Allow" in owner.pages.get(address(name)) else owner.pages.get
    assert f"Job #{job.id} has been deleted" in text(send(address(name)), 404)


def test_a_link_to_a_model_that_has_gone_does_not_blame_the_person(owner, stand_in, version, speech):
    refused = owner.add_version("broken")
    stand_in.take(refused).finish(status="failed", findings=[samples.FINDING])
    assert "was refused" in text(owner.pages.get(f"/models/{refused.id}"))
    owner.pages.post(owner.address(f"/models/{version.id}/delete"))
    assert "may have been deleted" in text(owner.pages.get(f"/models/{version.id}"), 404)


def test_a_download_link_works_whichever_team_was_used_last(owner, make_job, speech):
    assert owner.pages.get(make_job().artifacts.first().get_absolute_url()).status_code == 200


def test_other_addresses_open_in_the_team_used_last_which_polling_does_not_change(owner, speech):
    owner.pages.get(owner.address("/devices"), headers=HTMX)
    assert "Admin of speech" in text(owner.pages.get("/models"))
    owner.pages.get(owner.address("/devices"))
    assert "Admin of vision" in text(owner.pages.get("/models"))


def test_another_teams_address_is_refused_like_an_absent_ones(owner, outsider):
    theirs, absent = (text(outsider.pages.get(path), 403) for path in (owner.address("/jobs"), "/t/999/jobs"))
    assert theirs == absent
    assert "vision" not in theirs
    refusal(outsider.api.client.get(owner.address("/api/v1/jobs")), 403)
