"""The search for settings that pass: what it tries, and how it ends."""

from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweb.jobs.models import Job, RecoverySearch
from edgeweb.jobs.recovery import searching, strategy
from edgeweb.protocol.recovery import Settings, Trial
from tests.pages.reading import text
from tests.reports.support import result
from tests.support.callers import ok, refusal
from tests.support.losses import lossy, recoverable_job
from tests.support.scheduling import overtaken

INT8 = Settings(precision="int8", ranges="least-error", equalize=False, keep_float=())
CPU = strategy.Abilities(["fp32", "int8", "int8-dynamic", "int8-weights"], ["int8"], equalizes=True)


def searched(outcome, able=CPU, layers=20):
    """`outcome` gives the SNR and the latency of some settings. They pass from 15 dB up."""
    trials, wanted = [], INT8
    while wanted:
        snr, p50 = outcome(wanted)
        facts = {"verdict": "pass" if snr >= 15 else "fail", "snr_db": snr, "p50_ms": p50}
        trials.append(Trial(job=len(trials), settings=wanted, noisiest_layers=list(map(str, range(layers))), **facts))
        wanted = strategy.next_settings(trials, able)
    return trials, strategy.choice(trials)


@settings(max_examples=60)
@given(layers=st.integers(0, 64), needed=st.integers(1, 70))
def test_the_fewest_layers_are_found_in_few_trials_and_never_all_of_them(layers, needed):
    able = strategy.Abilities(["int8"], ["int8"], equalizes=False)
    trials, chosen = searched(lambda it: (20 * (len(it.keep_float) >= needed), None), able, layers)
    assert (chosen and chosen.settings.keep_float) == (tuple(map(str, range(needed))) if needed < layers else None)
    assert len(trials) <= 14


def test_a_fix_that_costs_no_speed_ends_the_search():
    trials, chosen = searched(lambda it: (20 if it.equalize else 5, 1))
    assert (len(trials), str(chosen.settings)) == (2, "int8, equalized")


@pytest.mark.parametrize(
    ("dynamic_ms", "wanted"), [(1.5, "int8-dynamic"), (1.99, "int8, equalized, 3 layers in float")]
)
def test_the_fastest_is_chosen_and_a_tie_keeps_the_precision(dynamic_ms, wanted):
    def outcome(it):
        times = {"int8": 2, "int8-dynamic": dynamic_ms, "int8-weights": 4}
        return 20 if it.precision != "int8" else 5 + 4 * it.equalize + 2 * len(it.keep_float), times[it.precision]

    assert str(searched(outcome)[1].settings) == wanted


def test_settings_that_pass_one_half_by_luck_are_not_chosen():
    assert searched(lambda it: (16, 1))[1] is None


@pytest.fixture
def origin(owner, stand_in, make_job):
    return recoverable_job(owner, stand_in, make_job)


@pytest.fixture
def finish(stand_in):
    def next_trial(*figures):
        stand_in.advance(job := Job.objects.latest("id"), "succeeded", **lossy(*figures))
        searching.advance_all()
        return job

    return next_trial


def recovery_of(person, job):
    return ok(person.api.get(f"/jobs/{job.id}/recovery"))


def test_it_chooses_on_one_half_and_is_judged_on_the_other(owner, teammate, origin, finish):
    assert "Find settings that pass" in text(owner.pages.get(origin.get_absolute_url()))
    for _ in range(2):
        teammate.pages.post(f"/jobs/{origin.id}/recover")
    trials = [finish(5), finish(6), finish(25, 3)]
    final = Job.objects.latest("id")
    assert [(job.request.half, job.request.precision, job.origin_id) for job in (*trials, final)] == [
        *[("first", "int8", origin.id)] * 2,
        ("first", "int8-dynamic", origin.id),
        ("second", "int8-dynamic", origin.id),
    ]
    found = recovery_of(owner, origin)
    assert (found["status"], found["chosen"], found["job"]) == ("chosen", trials[2].id, final.id)
    assert (recovery_of(owner, final), final.created_by) == (found, teammate.user)
    ok(owner.api.send("DELETE", f"/jobs/{trials[2].id}"))
    assert "25.0 dB (+20.0) 3 ms (+50%)" in text(owner.pages.get(final.get_absolute_url()))


def test_a_scheduler_that_was_frozen_does_not_start_a_trial_again(owner, origin, stand_in):
    owner.pages.post(f"/jobs/{origin.id}/recover")
    stand_in.advance(first := Job.objects.latest("id"), "succeeded", **lossy(5))
    with overtaken(searching.advance_all):
        searching.advance_all()
    assert Job.objects.filter(id__gt=first.id).count() == 1


def test_it_says_that_nothing_passes(owner, origin, finish):
    ok(owner.api.post(f"/jobs/{origin.id}/recovery", {}))
    for _ in range(3):
        finish(5)
    found = recovery_of(owner, origin)
    assert (found["status"], found["why"], found["job"]) == ("exhausted", "Nothing passes after 3 trials.", None)


@pytest.mark.parametrize(
    ("event", "status", "why"),
    [("late", "exhausted", "1 minute"), ("cancel", "cancelled", "was cancelled"), ("leave", "cancelled", "no longer")],
)
def test_it_ends_when_its_time_its_trial_or_its_persons_access_does(
    teammate, owner, origin, finish, event, status, why
):
    ok(teammate.api.post(f"/jobs/{origin.id}/recovery", {"seconds": 60}))
    finish(5)
    if event == "late":
        RecoverySearch.objects.update(deadline=timezone.now() - timedelta(seconds=1))
    elif event == "cancel":
        owner.api.post(f"/jobs/{Job.objects.latest('id').id}/cancel")
    else:
        teammate.member.delete()
        finish(5)
    for _ in range(2):
        searching.advance_all()
    found = recovery_of(owner, origin)
    assert (found["status"], why in found["why"], Job.objects.filter(status__in=Job.ACTIVE).count()) == (
        status,
        True,
        0,
    )


def test_a_job_without_a_loss_or_without_real_samples_is_refused(owner, origin, make_job):
    on_noise = result(lost=1, precision="int8", generated_inputs=True)
    jobs = {"no loss": make_job(), "generated": make_job(precision="int8", outcome={"result": on_noise})}
    for words, job in (jobs | {"not ended": make_job("queued")}).items():
        assert words in refusal(owner.api.post(f"/jobs/{job.id}/recovery", {}))["cause"]
    assert refusal(owner.ask_for_job(origin.version, half="first"))["id"] == "cannot-halve"
    assert refusal(owner.ask_for_job(origin.version, precision="int8", equalize=True))["id"] == "cannot-equalize"
