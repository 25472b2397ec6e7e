import time
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.http import http_date

from edgeweb.webhooks import managing, outbox
from edgeweb.webhooks.channels.attempts import Outcome
from edgeweb.webhooks.models import Delivery, Webhook
from tests.webhooks.support import let_time_pass, send_due, try_out


@pytest.fixture
def webhook(add_webhook, receiver):
    return add_webhook(receiver.url)


def test_a_failed_delivery_is_sent_again_later_with_the_same_id_and_body(webhook, receiver, make_job):
    receiver.status = 500
    make_job()
    assert [outcome.text for outcome in send_due()] == ["The receiver answered 500 Internal Server Error."]
    receiver.status = 204
    let_time_pass()
    assert len(send_due()) == 1
    let_time_pass()
    assert send_due() == []
    first, second = receiver.requests
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    assert second.verified(webhook.printed)
    assert Delivery.objects.values_list("state", "attempts").get() == ("delivered", 2)


@pytest.mark.parametrize("others_arrive", [False, True])
def test_retries_go_on_for_three_days_and_then_pause_a_webhook_that_gets_nothing(webhook, receiver, others_arrive):
    receiver.status, waited = 500, timedelta()
    managing.queue_test(webhook)
    Webhook.objects.update(delivered_at=timezone.now() - timedelta(days=0 if others_arrive else 1))
    while send_due() and (delivery := Delivery.objects.get()).state == "pending":
        waited += delivery.due_at - delivery.attempted_at
        let_time_pass()
    webhook.refresh_from_db()
    assert (delivery.state, len(receiver.requests), waited.days) == ("failed", 12, 3)
    assert bool(webhook.why_paused) != others_arrive


def test_a_failed_message_that_is_sent_again_gets_every_retry_again(webhook, receiver, owner):
    receiver.status = 500
    webhook.deliveries.create(event="webhook.test", state="failed", attempts=len(outbox.RETRY_DELAYS) + 1)
    owner.pages.post(f"{webhook.get_absolute_url()}/again")
    assert len(send_due()) == 1
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.webhook.why_paused) == ("pending", "")
    assert delivery.due_at - delivery.attempted_at < outbox.RETRY_DELAYS[1]


def test_a_receiver_that_is_gone_gets_no_more(webhook, receiver, make_job):
    receiver.status = 410
    make_job(), make_job()
    assert len(send_due()) == 1
    make_job()
    assert [delivery.state for delivery in Delivery.objects.order_by("id")] == ["failed", "pending"]
    assert "410 Gone" in webhook.team.events.filter(person="The server").get().action


def test_a_receiver_that_asks_for_time_gets_it_up_to_an_hour(webhook, receiver):
    receiver.status = 429
    for asked, seconds in [("120", 120), (http_date(time.time() + 600), 600), ("9" * 400, 3600), ("soon", 5)]:
        let_time_pass()
        receiver.headers = {"Retry-After": asked}
        assert try_out(webhook).back_off.total_seconds() == pytest.approx(seconds, rel=0.1)
        managing.queue_test(webhook)
        assert send_due() == []


def test_a_claimed_webhook_is_left_to_its_process_until_the_claim_runs_out(webhook, add_webhook, receiver):
    other = add_webhook(receiver.url)
    for each in (webhook, webhook, other):
        managing.queue_test(each)
    lost = outbox.claim_next()
    assert (lost.webhook, outbox.claim_next().webhook, outbox.claim_next()) == (webhook, other, None)
    let_time_pass()
    assert len(send_due()) == 3
    outbox.record(lost, Outcome("A late failure."))
    assert {delivery.state for delivery in Delivery.objects.all()} == {"delivered"}


def test_a_webhook_may_be_removed_during_an_attempt(webhook):
    managing.queue_test(webhook)
    delivery = outbox.claim_next()
    managing.remove(webhook)
    outbox.record(delivery, Outcome("Gone.", is_gone=True))
    assert not Delivery.objects.exists()


def test_a_receiver_cannot_stall_an_attempt_or_have_its_response_text_shown(webhook, receiver, monkeypatch):
    def endless(start, piece):
        def behave(handler):
            handler.wfile.write(start)
            while True:
                handler.wfile.write(piece)
                time.sleep(0.02)

        return behave

    receiver.behave = endless(b"HTTP/1.1 200 private words\r\n\r\n", b"x" * 1000)
    assert try_out(webhook) == Outcome("The receiver answered 200 OK.", is_delivered=True)
    receiver.behave = lambda handler: handler.wfile.write(b"SSH-2.0-private\r\n\r\n")
    assert try_out(webhook).text == "The receiver closed the connection, or did not answer in HTTP."
    monkeypatch.setattr("edgeweb.webhooks.channels.http.TIMEOUT_SECONDS", 0.3)
    receiver.behave = endless(b"HTTP/1.1 200 OK\r\nSlow: ", b"x")
    assert try_out(webhook).text == "The receiver did not answer in time."


def test_deliveries_are_kept_for_thirty_days(webhook):
    made = [webhook.deliveries.create(created_at=timezone.now() - timedelta(days=days)) for days in (29, 31)]
    outbox.forget_old()
    assert list(Delivery.objects.all()) == made[:1]
