"""Every page of the URL patterns, so that a new one is tested without being listed."""

from django.urls import URLResolver, reverse

from edgeweb import urls
from edgeweb.teams import membership
from tests.support import answers, samples

PUBLIC = {"sign-in", "sign-in-link", "sign-out", "join", "reset-password", "metrics"}
# Absent without a provider. tests/teams/test_sso.py has their access rules.
WITH_PROVIDER = {"sso", "sso-sign-in", "sso-join", "sso-callback", "sso-disconnect"}
PERSONAL = {"password", "tokens", "explain"}
SECRET_NAMES = ("secret-model", "Secret phone", "secret-data", "secret-hook")


def walk(patterns):
    for pattern in patterns:
        if not isinstance(pattern, URLResolver):
            yield pattern
        elif pattern.namespace != "api":
            yield from walk(pattern.url_patterns)


PAGES = {
    page.name: list(page.pattern.converters)
    for page in walk(urls.urlpatterns)
    if page.name not in PUBLIC | WITH_PROVIDER and str(page.pattern) != "healthz"
}


def addresses(make_job, make_version, stand_in, owner):
    """Makes one object of each kind for the owner, and gives a function from a page's name to its address."""
    stand_in.advertise(devices=[samples.host(), samples.phone(name="Secret phone")])
    job = make_job(version=make_version("secret-model"), soc="SM8650")
    job.artifacts.create(name="kernels.cl", file=job.artifacts.first().file)
    names = {"job-code": "kernels.cl"}
    ids = {"job_id": job.id, "device_id": owner.team.devices.get(hardware_id="phone-1").id}

    ids |= answers.attach_one_picture(job, owner)

    sweep = owner.team.sweeps.create(version=job.version, socs=[job.soc])
    sweep.jobs.add(job)
    ids["sweep_id"] = sweep.id
    ids["dataset_id"] = owner.add_dataset("secret-data").id
    membership.invite(owner.member, "someone", "member")
    ids |= {"member_id": owner.member.id, "token_id": owner.member.tokens.get().id, "team_id": owner.team.id}
    ids |= {"worker_id": stand_in.row.id, "invitation_id": owner.team.invitations.get().id}
    webhook = owner.team.webhooks.create(channel="json", url="http://secret-hook.invalid/", events=["job.failed"])
    ids |= {"webhook_id": webhook.id, "delivery_id": webhook.deliveries.create(event="job.finished", job=job).id}

    def of(name):
        known = {
            **ids,
            "version_id": job.version_id,
            "name": "model.onnx" if name.endswith("file") else names.get(name, "view.js"),
        }
        return reverse(name, kwargs={argument: known[argument] for argument in PAGES[name]})

    return of
