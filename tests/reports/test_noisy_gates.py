"""A gate gives no verdict that noise could have made."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.protocol import gates, noise
from edgeweb.protocol.noise import Timing
from tests.reports.support import around, timed
from tests.support.callers import ok

PASSED, REGRESSED, UNDECIDED = ("pass", []), ("fail", ["latency-regressed"]), ("unverified", ["gate-undecided"])


@pytest.fixture
def run(stand_in, make_job):
    return lambda times, rounds=1, **request: timed(stand_in, make_job("running", **request), times, rounds=rounds)


def ending(job):
    assert (job.status == "succeeded") == (job.verdict == "pass")
    return job.verdict, [finding["id"] for finding in job.findings]


@pytest.mark.parametrize(
    ("before", "after", "percent", "wanted", "relation"),
    [
        (around(10), around(10.5), 10, PASSED, "slower"),
        (around(10), around(10.25), 5, PASSED, "within_noise"),
        (around(10), around(11.1), 10, UNDECIDED, "slower"),
        (around(10), around(12), 10, REGRESSED, "slower"),
        (around(10), around(10), 1, UNDECIDED, "within_noise"),
        (around(10, 0.3), around(10, 0.3), 10, UNDECIDED, "within_noise"),
        (around(10, 0.3), around(12), 10, UNDECIDED, "within_noise"),
        (around(10), around(12, 0.3), 10, UNDECIDED, "within_noise"),
        (around(10, 0.3), around(30, 0.3), 10, REGRESSED, "slower"),
        (around(10, 0.3), around(5, 0.3), 10, PASSED, "faster"),
        ([10], [10], 10, UNDECIDED, "too_few_runs"),
        ([10], [10], 100, PASSED, "too_few_runs"),
    ],
)
def test_a_regression_gate_has_the_noise_of_a_comparison(owner, run, before, after, percent, wanted, relation):
    baseline = run(before)
    ok(owner.api.post(f"/jobs/{baseline.id}/baseline", {}))
    job = run(after, max_regression_percent=percent)
    (compared,) = ok(owner.api.get("/comparison", jobs=f"{baseline.id},{job.id}"))["verdicts"]
    assert (ending(job), compared["relation"]) == (wanted, relation)
    assert ("cannot tell" in job.result.why) == (wanted == UNDECIDED)
    if relation != "too_few_runs":
        assert f"±{compared['summary'].partition('±')[2].rstrip('.')} " in job.result.gates[0].detail


def test_a_gate_that_cannot_tell_names_the_noise_that_is_in_its_way(owner, run):
    ok(owner.api.post(f"/jobs/{run(around(10, 0.2)).id}/baseline", {}))
    fixes = [run(around(10), max_regression_percent=percent).findings[0]["fix"] for percent in (2, 10)]
    assert ("above that" in fixes[0], "baseline's own times vary by ±20%" in fixes[1]) == (True, True)


def test_a_latency_gate_cannot_tell_until_more_rounds_narrow_the_noise(run):
    assert ending(run(around(10, 0.3), max_latency_ms=12)) == UNDECIDED
    assert ending(run(around(10, 0.3) * 4, rounds=4, max_latency_ms=12)) == PASSED
    assert ending(run(around(10, 0.3) * 4, rounds=4, max_latency_ms=8)) == ("fail", ["latency-over-limit"])


timings = st.builds(Timing, st.floats(1, 20), st.floats(0, 5))


@given(timings, timings, st.floats(0, 100))
def test_no_gate_passes_over_its_limit_or_calls_noise_a_regression(before, after, percent):
    baseline = gates.Baseline(job=1, p50_ms=before.median_ms, wobble_ms=before.wobble_ms)
    verdict = gates.on_regression(after, baseline, percent).verdict
    assert verdict != "pass" or after.median_ms <= baseline.limit_ms(percent) + 1e-9
    assert verdict != "fail" or not noise.are_tied(before, after)
