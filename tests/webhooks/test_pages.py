"""tests/pages/test_access.py also walks these pages as the owner, a teammate, a viewer and an outsider."""

import re

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from standardwebhooks import WebhookVerificationError

from edgeweb.common.findings import Problem
from edgeweb.webhooks import managing
from edgeweb.webhooks.models import DEFAULT_EVENTS, Delivery, Webhook
from tests.pages.reading import HTMX, field_errors, text
from tests.webhooks.support import send_due, try_out


def add(person, address, **more):
    return person.pages.post("/webhooks", {"address": address, "events": DEFAULT_EVENTS} | more, follow=True)


def secret_in(response):
    return re.search(r"whsec_\S+", text(response))[0]


def test_an_admin_adds_a_webhook_sees_its_secret_once_and_tests_it(owner, receiver):
    secret = secret_in(add(owner, f"{receiver.url}/hush"))
    page = Webhook.objects.get().get_absolute_url()
    owner.pages.post(f"{page}/test")
    assert "Queued" in text(owner.pages.get(page))
    send_due()
    assert receiver.requests[0].verified(secret)["type"] == "webhook.test"
    assert "200 OK. 1 attempt, just now" in text(owner.pages.get(page, headers=HTMX)).replace(" ,", ",")
    for address in ("/webhooks", page, f"{page}/deliveries/{Delivery.objects.get().id}", "/team/record"):
        shown = owner.pages.get(address).text
        assert (f"127.0.0.1:{receiver.port}" in shown, secret in shown, "hush" in shown) == (True, False, False)


def test_a_teammate_and_an_outsider_change_nothing(teammate, outsider, add_webhook, receiver):
    webhook, theirs = add_webhook(receiver.url), add_webhook(receiver.url, team="speech")
    try_out(webhook)
    before, delivery = (list(Webhook.objects.values()), list(Delivery.objects.values())), Delivery.objects.get()
    assert add(teammate, receiver.url).status_code == 403
    assert "Webhooks" not in text(teammate.pages.get("/team"))
    for action in ("events", "test", "pause", "secret", "remove", "again"):
        statuses = [it.pages.post(f"/webhooks/{webhook.id}/{action}").status_code for it in (teammate, outsider)]
        assert statuses == [403, 404]
    assert outsider.pages.get(f"/webhooks/{theirs.id}/deliveries/{delivery.id}").status_code == 404
    outsider.pages.post(f"/webhooks/{theirs.id}/again", {"delivery": delivery.id})
    assert (list(Webhook.objects.values()), list(Delivery.objects.values())) == before


def test_what_cannot_work_is_refused_beside_its_field(owner, receiver, mailbox):
    refused = {
        "http://127.0.0.2/": "EDGEWEB_WEBHOOK_HOSTS",
        "a@x.test,b@x.test": "not one e-mail address",
        "mailto:a@x.test?bcc=b@x.test": "not one e-mail address",
        "http://x.test/" + "x" * 2000: "at most 2000",
        **dict.fromkeys(("x.test", "file:///x", "http://", "http://x.test:0", "http://a b/", "http://["), "not a web"),
    }
    for address, reason in refused.items():
        assert reason in field_errors(add(owner, address))["address"], address
    assert "does not suit" in field_errors(add(owner, receiver.url, channel="email"))["address"]
    assert "at least one" in field_errors(add(owner, receiver.url, events=[]))["events"]
    assert not Webhook.objects.exists()
    for _ in range(managing.MOST_PER_TEAM):
        managing.add(owner.team, receiver.url, "", DEFAULT_EVENTS)
    assert "may have 20" in field_errors(add(owner, receiver.url))["address"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*"@:/[]%.#?\\ -é\n", "x.test", "xn--", "80", "::1"]), max_size=7))
def test_any_address_is_refused_or_can_be_shown(owner, pieces):
    try:
        webhook = managing.add(owner.team, "http://" + "".join(pieces), "", DEFAULT_EVENTS)
    except Problem:
        return
    assert re.fullmatch(r"[\w.:\[\]-]+", webhook.destination)
    webhook.delete()


def test_the_address_suggests_the_channel(owner, mailbox):
    for address in ("https://hooks.slack.com/services/T/B/x", "https://ci.test/", " lab@example.test "):
        add(owner, address)
    assert [each.channel for each in Webhook.objects.order_by("id")] == ["chat", "json", "email"]


def test_a_replaced_secret_signs_too_for_a_day(owner, add_webhook, receiver):
    webhook = add_webhook(receiver.url)
    new = secret_in(owner.pages.post(f"/webhooks/{webhook.id}/secret"))
    try_out(webhook)
    Webhook.objects.update(former_secret_until=timezone.now())
    try_out(webhook)
    during, after = receiver.requests
    assert all([during.verified(new), during.verified(webhook.printed), after.verified(new)])
    with pytest.raises(WebhookVerificationError):
        after.verified(webhook.printed)


def test_an_admin_chooses_events_pauses_sends_again_and_removes(owner, add_webhook, receiver, make_job):
    page = add_webhook(receiver.url).get_absolute_url()
    owner.pages.post(f"{page}/events", {"events": ["job.failed"]})
    make_job(), make_job("failed")
    receiver.status = 500
    send_due()
    assert "Failing" in text(owner.pages.get("/webhooks"))
    assert "owner paused it" in text(owner.pages.post(f"{page}/pause", follow=True))
    make_job("failed")
    assert "Resume it first" in text(owner.pages.post(f"{page}/again", follow=True))
    owner.pages.post(f"{page}/pause", {"resume": ""})
    receiver.status = 200
    assert "1 message will be sent again" in text(owner.pages.post(f"{page}/again", follow=True))
    send_due()
    owner.pages.post(f"{page}/again", {"delivery": Delivery.objects.get().id})
    send_due()
    assert (receiver.types, "Working" in text(owner.pages.get("/webhooks"))) == (["job.failed"] * 3, True)
    owner.pages.post(f"{page}/remove")
    assert (Webhook.objects.count(), Delivery.objects.count()) == (0, 0)
    assert "has been removed" in text(owner.pages.post(f"{page}/test", follow=True))
