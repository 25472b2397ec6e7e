"""How --require and --max-drop are written, and what is refused before a job is queued."""

import argparse

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweb.cli import deploy_flags
from edgeweb.common.findings import Problem
from edgeweb.jobs.forms.kinds import BY_NAME
from edgeweb.jobs.models import Job
from edgeweb.protocol.deployments import Choices
from edgeweb.protocol.limit_checks import check_requirements
from edgeweb.protocol.metric_limits import Requirement, read_drops, read_requirements
from tests.pages.reading import finding_ids
from tests.support import samples
from tests.support.callers import ok, refusal


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        (" Top-1 ≥ 97 % ", ["top1>=97%"]),
        ("mAP@50=>.5, WER < 5e-2", ["map50>=.5", "wer<5e-2"]),
        ("p50 ≤ 800 µs and peak_memory<50 mb", ["p50_ms<=800us", "peak_memory_bytes<50MB"]),
        (["top1>0.9 top5 > 0.99", "TOP1>+0.9"], ["top1>0.9", "top5>0.99"]),
        ("Words_Per_Second >= 20 words/s", ["words_per_second>=20words/s"]),
    ],
)
def test_a_requirement_is_kept_in_one_spelling(typed, kept):
    assert read_requirements(typed) == kept == read_requirements(kept)


@pytest.mark.parametrize("typed", ["top1=1% wer = 0.02", ["Top1=1 %", "wer=0.02"], {"top1": "1%", "WER": 0.02}])
def test_drops_may_be_a_text_a_list_or_a_dict(typed):
    assert Choices(soc="host", backend="b", max_drop=typed).max_drop == ["top1=1%", "wer=0.02"]


def test_the_flags_are_repeatable_for_a_deployment_and_a_sweep():
    flags = ["m", "--soc=host", "--backend=b", "--require", "top1>=0.9", "--require=p90<2ms", "--max-drop=top1=1%"]
    for add in (deploy_flags.add_for_deploy, deploy_flags.add_for_sweep):
        add(parser := argparse.ArgumentParser())
        chosen = Choices(**{"soc": "", "backend": ""} | deploy_flags.choices(parser.parse_args(flags)))
        assert (chosen.require, chosen.max_drop) == (["top1>=0.9", "p90_ms<2ms"], ["top1=1%"])


@pytest.mark.parametrize(
    ("kind", "typed", "advice"),
    [
        ("requirements", "top1", "put it in quotes"),
        ("requirements", ",", "as in 'top1>=0.97'"),
        ("requirements", "top1=0.97", "one of >="),
        ("requirements", "top1>=nan", "one of >="),
        ("requirements", "top1>=0,97", "with a point"),
        ("requirements", "top1>=97", "'top1>=97%'"),
        ("requirements", "wer<=1", "'wer<=1%'"),
        ("requirements", "top1>100%", "can reach"),
        ("requirements", "p50_ms<0", "can reach"),
        ("requirements", "p50_ms<=10%", "12ms"),
        ("requirements", "model_bytes<3ms", "50MB"),
        ("requirements", "top1>=0.9, top1<90%", "Change one"),
        ("drops", "top1=-1%", "without a sign"),
        ("drops", "top1>=0.9", "'top1=1%'"),
        ("drops", "top1=0.5", "'top1=0.5%'"),
        ("drops", "top1=2ms", "97%"),
    ],
)
def test_what_is_unclear_or_cannot_pass_is_refused_with_a_fix(kind, typed, advice):
    with pytest.raises(Problem) as refused:
        BY_NAME[kind].read(typed)
    assert advice in refused.value.findings[0].fix


@pytest.mark.parametrize("typed", ["top1<=0.5", "top1>=1", "wer<=120%", "p50_ms>1ms", "top1>=0.9, top1<=90%", "own>97"])
def test_what_is_only_unusual_is_accepted(typed):
    assert ", ".join(BY_NAME["requirements"].read(typed)) == typed


PIECES = ["top1", "P50", "x", "-", "_", "@", " ", ",", "\n", ">", "<", "=", "≥", "0", "97", ".", "e", "%", "ms", "µs"]
NEARLY_RIGHT = st.tuples(
    *map(st.sampled_from, (PIECES[:3], ["=", " >= ", "≤", "<"], ["0", "9.", ".5", "1E3"])),
    st.lists(st.sampled_from(PIECES), max_size=3).map("".join),
)


@settings(max_examples=200, derandomize=True)
@given((NEARLY_RIGHT | st.lists(st.sampled_from(PIECES), max_size=8)).map("".join))
def test_any_text_is_refused_or_reads_back_as_it_is_kept(typed):
    for read, sign in ((read_requirements, "<>"), (read_drops, "=")):
        try:
            kept = read(typed)
        except Problem:
            continue
        assert kept == read(kept) == read(", ".join(kept))
        assert all(set(each) & set(sign) for each in kept)


@pytest.mark.parametrize(
    ("typed", "unit", "limit"),
    [
        ("x>97.1%", "", 0.971),
        ("x<1.5s", "ms", 1500),
        ("x<2KiB", "bytes", 2048),
        ("x>3", "ms", 3),
        ("x<1MB", "ms", None),
    ],
)
def test_a_limit_is_converted_to_its_metrics_unit(typed, unit, limit):
    assert Requirement.parse(typed).amount.in_unit(unit) == limit


@pytest.mark.parametrize(
    ("wanted", "finding"),
    [
        ({"require": [""]}, "bad-gate"),
        ({"require": ["top1>=97"], "task": "classification"}, "bad-gate"),
        ({"require": ["top1>=0.97"]}, "gate-needs-task"),
        ({"max_drop": ["wer=1%"], "task": "classification"}, "gate-needs-task"),
        ({"max_drop": ["model_bytes=1%"]}, "no-baseline"),
        ({"require": ["model_bytes<1MB"], "run_on": "none"}, "conflicting-options"),
        ({"require": ["p90_ms<1s"], "soc": "SA8295"}, "gate-needs-hardware"),
    ],
)
def test_a_job_with_an_unusable_gate_is_not_queued(owner, stand_in, version, wanted, finding):
    stand_in.advertise(devices=[samples.host(), samples.board(soc="SA8295")])
    body = {"model_version": version.id, "soc": "host", "backend": samples.BACKEND} | wanted
    assert refusal(owner.api.post("/jobs", body))["id"] == finding
    assert not Job.objects.exists()


def test_the_form_takes_requirements_and_a_trace_leaves_them_out(owner, stand_in, version):
    stand_in.advertise(backends=[samples.backend(traces_layers=True)])
    form = {"model_version": version.id, "soc": "host", "backend": samples.BACKEND}
    assert finding_ids(owner.pages.post("/", form | {"require": "top1>=97"})) == ["bad-gate"]
    owner.pages.post("/", form | {"require": "Model_bytes < 5 mb, p99 ≤ 1 s"})
    job = Job.objects.get()
    assert job.request.require == ["model_bytes<5MB", "p99_ms<=1s"]
    stand_in.advance(job, "succeeded")
    assert ok(owner.api.post(f"/jobs/{job.id}/trace", {}))["request"]["require"] == []


@pytest.mark.parametrize(("typed", "cause"), [("top1>=0.97%", "less than 1%"), ("top1>0.5 " * 21, "more than 20")])
def test_a_likely_typo_or_too_many_requirements_are_refused(typed, cause):
    with pytest.raises(Problem, match=cause):
        check_requirements([Requirement.parse(text) for text in read_requirements(typed)])
