"""Dividing a job's runs among processes, and the noise that follows from them."""

import collections
import random
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.protocol import noise
from edgeweb.protocol.deployments import DeployRequest
from edgeweb.protocol.devices import Platform
from workers.host.context import Context
from workers.runner.protocol import Process, Report
from workers.running import hardware, processes, sharing
from workers.running.sharing import CoreHistory


def divided(run_ms=1, load_ms=10, **options):
    """The runs of each process, where the first makes all that its time allows."""
    request = DeployRequest(soc="host", backend="b", model_version=1, **options)
    if not (share := processes.first_share(request)):
        return [request.run_count]
    made = max(min(share.runs, int(share.seconds * 1000 / run_ms)), 1)
    report = Report(load_ms=load_ms, first_run_ms=run_ms, samples_ms=[run_ms] * made, peak_memory_bytes=1)
    later = processes.later_shares(request, report)
    assert share.seconds + sum(each.seconds for each in later) <= request.measuring_seconds * 1.000001
    return [made, *(each.runs for each in later)]


@pytest.mark.parametrize(
    ("job", "runs"),
    [
        ({}, [10] * 5),
        ({"runs": 8}, [8]),
        ({"runs": 11}, [4, 4, 3]),
        ({"load_ms": 4000}, [10, 20, 20]),
        ({"load_ms": 60_000}, [10, 40]),
        ({"run_ms": 11_000}, [1]),
    ],
)
def test_a_short_job_or_a_slow_model_gets_fewer_processes(job, runs):
    assert divided(**job) == runs


@given(st.integers(1, 2000), st.floats(0.01, 100), st.floats(0, 1e5))
def test_the_processes_make_exactly_the_runs_that_were_asked_for(runs, run_ms, load_ms):
    shares = divided(run_ms, load_ms, runs=runs)
    assert (sum(shares), min(shares) > 0) == (runs, True)


@pytest.mark.parametrize(
    ("spread", "factor", "least", "most"), [(0.05, 1, 0, 5), (0.2, 1, 0, 5), (0.015, 1.1, 95, 100)]
)
def test_variance_between_processes_is_not_taken_for_a_change(spread, factor, least, most):
    chance = random.Random(0)

    def job(scale):
        luck = [scale * chance.lognormvariate(0, spread) for _ in range(5)]
        return noise.timing([own * chance.lognormvariate(0, 0.005) for own in luck for _ in range(10)], 1, [10] * 5)

    assert least <= sum(not noise.are_tied(job(1), job(factor)) for _ in range(1000)) / 10 <= most


@pytest.mark.parametrize(
    ("median", "probe", "probed", "is_tied"),
    [
        (11, 1.1, "same", True),
        (11, 1, "same", False),
        (12, 1.1, "same", False),
        (11, 1.1, "other cores", False),
        (10.5, 1, "same", True),
        (10.5, 0.95, "same", False),
        (10.2, 0.8, "same", True),
    ],
)
def test_what_the_clock_of_the_same_cores_explains_is_noise(median, probe, probed, is_tied):
    first, second = noise.Timing(10, 0.4, 1, "same"), noise.Timing(median, 0.4, probe, probed)
    assert noise.are_tied(first, second) == noise.are_tied(second, first) == is_tied


def test_a_clock_that_changes_during_a_job_is_not_counted_twice():
    times, clocks = [ms for ms in (10, 10, 10, 10, 12) for _ in range(10)], [1, 1, 1, 1, 1.2]
    assert noise.timing(times, 1, [10] * 5, clocks).wobble_ms < 0.01 < 1 < noise.timing(times, 1, [10] * 5).wobble_ms


def test_a_core_counts_as_shared_above_what_it_usually_reads_at_best():
    history = CoreHistory()
    assert history.settings(1, 60) == []

    def read(*readings):
        history.learn(Process(samples_ms=[], contention=reading) for reading in readings)
        return dict(history.settings(1, 2))

    # One low reading is an outlier, and a majority of high ones is a long period of sharing.
    assert read(0.5, 1, 1, 2, 2, 2, 2, 0) == {"shared_above": 1.3, "patience_seconds": 0.5}
    assert read(*[2] * 100)["shared_above"] == 2.6


def test_a_job_whose_own_threads_share_a_core_is_left_out_of_the_cores_history(monkeypatch):
    monkeypatch.setattr(sharing, "HISTORIES", collections.defaultdict(CoreHistory))
    device = mock.Mock(**{"link.shell.return_value.text": ""})
    device.report.configure_mock(clusters=[], platform=Platform(os="linux", abi="x86_64", libc="glibc"))

    def first_settings(threads, contention):
        launcher = mock.Mock(cores=[0, 1], context=Context(), **{"repeat.return_value": []})
        launcher.attempt.assignment.request = DeployRequest(soc="host", backend="b", model_version=1, threads=threads)
        launcher.report.return_value = Report(
            load_ms=1, first_run_ms=1, samples_ms=[1], peak_memory_bytes=1, contention=contention
        )
        hardware.measure(launcher, device, in_processes=True, with_energy=False, on_cpu=True)
        return dict(launcher.start.call_args.args[0])

    first_settings(1, contention=1)
    assert not any("shared_above" in first_settings(2, contention=2) for _ in range(10))
    assert first_settings(1, contention=1)["shared_above"] == 1.3
