import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.cli.commands import sweep as sweep_command
from edgeweb.jobs.models import Job, Task
from edgeweb.protocol.backends import Readiness
from edgeweb.protocol.deployments import DeployRequest, Target
from edgeweb.reports import ranking
from edgeweb.reports.models import Sweep
from tests.pages.reading import HTMX, finding_ids, text
from tests.reports.support import around, result, timed, unverified
from tests.support import samples
from tests.support.callers import ok, refusal
from tests.support.scheduling import tick

NPU = samples.backend(id="npu", socs=["SM8650"], precisions=["int8"], accelerator="an NPU", options=[])
LACKING = Readiness(ready=False, missing="Its SDK is not set.", fix="Set SDK_ROOT.")


@pytest.fixture
def start(owner, version):
    def sweep(*socs, version=version, scope=None, **request):
        body = {"socs": socs or ["host"], "request": {"model_version": version.id, **request}, **(scope or {})}
        return owner.api.post("/sweeps", body)

    return sweep


def finish(stand_in, sweep, *outcomes):
    """One for each job, in the order in which they were started."""
    for job, outcome in zip(Job.objects.filter(sweeps=sweep["id"]).order_by("id"), outcomes, strict=True):
        stand_in.advance(job, outcome.get("status", "succeeded"), **outcome)


def combinations(sweep):
    return [(job["soc"], job["backend"], job["request"]["precision"]) for job in sweep["jobs"]]


def test_every_ready_combination_runs_and_the_rest_say_why_not(stand_in, start):
    unready = NPU.model_copy(update={"id": "unready", "export": LACKING, "precisions": ["int8", "16a8w"]})
    stand_in.advertise(backends=[NPU, unready, samples.backend()])
    sweep = ok(start("HOST", "sm8650", "host", options={"level": "none"}, threads=2))
    assert combinations(sweep) == [
        *((soc, samples.BACKEND, precision) for soc in ("host", "SM8650") for precision in (None, "fp16")),
        ("SM8650", "npu", "int8"),
    ]
    assert [job["request"]["options"].get("level") for job in sweep["jobs"]] == ["none"] * 4 + [None]
    assert {job["request"]["threads"] for job in sweep["jobs"]} == {2}
    assert [(each["soc"], each["backend"], each["precisions"], each["id"]) for each in sweep["skipped"]] == [
        ("host", "npu", ["int8"], "unsupported-soc"),
        ("host", "unready", ["int8", "16a8w"], "unsupported-soc"),
        ("SM8650", "unready", ["int8", "16a8w"], "backend-not-ready"),
    ]
    assert (sweep["best"], sweep["finished"]) == (None, False)


def test_an_fp16_upload_runs_as_it_is_and_quantized(stand_in, start, make_version):
    stand_in.advertise(backends=[samples.backend(precisions=["fp32", "fp16", "int8"])])
    sweep = ok(start(version=make_version("h", inspection=samples.INSPECTION.model_copy(update={"precision": "fp16"}))))
    assert [precision for *_, precision in combinations(sweep)] == [None, "int8"]
    assert [(each["id"], each["precisions"]) for each in sweep["skipped"]] == [("precision-fixed", ["fp32"])]


@pytest.mark.parametrize(
    ("dense_share", "scope", "runs"),
    [(0.04, {}, False), (0.04, {"precisions": ["fp32", "int4"]}, True), (0.9, {}, True), (None, {}, True)],
)
def test_int4_is_skipped_for_a_convolutional_network_unless_it_is_asked_for(
    stand_in, start, make_version, dense_share, scope, runs
):
    stand_in.advertise(backends=[samples.backend(precisions=["fp32", "int4"])])
    version = make_version("c", inspection=samples.INSPECTION.model_copy(update={"dense_share": dense_share}))
    sweep = ok(start(version=version, scope=scope))
    assert [precision for *_, precision in combinations(sweep)] == [None, *["int4"] * runs]
    reason = "int4 applies only to dense layers, which have 4% of this model's weights."
    assert [(each["precisions"], each["cause"]) for each in sweep["skipped"]] == ([] if runs else [(["int4"], reason)])


def test_a_quantized_upload_runs_once_as_it_is(start, make_version):
    version = make_version("q", inspection=samples.INSPECTION.model_copy(update={"precision": "int8"}))
    sweep = ok(start(version=version))
    assert combinations(sweep) == [("host", samples.BACKEND, None)]
    assert [(each["id"], each["precisions"]) for each in sweep["skipped"]] == [("precision-fixed", ["fp32", "fp16"])]


@pytest.mark.parametrize(
    ("socs", "more", "finding"),
    [
        (["SM0000"], {}, "unknown-soc"),
        (["SM8550"], {}, "no-device"),
        (["host"], {"options": {"nonesuch": 1}}, "unknown-option"),
        (["host"], {"shapes": {"nonesuch": [1]}}, "unknown-input"),
        (["host"], {"trace_layers": True}, "conflicting-options"),
        (["host", "SM8550"], {"max_latency_ms": 5}, "no-device"),
        (["host"], {"runs": 0}, "bad-value"),
        (["host"], {"scope": {"backends": ["nonesuch"]}}, "unknown-backend"),
        (["host"], {"scope": {"precisions": ["int8"]}}, "unsupported-precision"),
    ],
)
def test_a_sweep_that_can_run_nothing_is_refused_and_leaves_nothing(start, socs, more, finding):
    assert refusal(start(*socs, **more))["id"] == finding
    assert (Job.objects.count(), Sweep.objects.count()) == (0, 0)


def test_the_best_is_the_fastest_that_passed_within_the_limit(owner, stand_in, start):
    stand_in.advertise(backends=[samples.backend(precisions=["fp32", "fp16", "int8", "16a8w"])])
    sweep = ok(start())
    exact, close, rough, broken = sorted(job["id"] for job in sweep["jobs"])
    failure = {"status": "failed", "result": result(0.1)}
    finish(
        stand_in,
        sweep,
        *({"result": it} for it in (result(4), result(3, lost=0.01, snr_db=50), result(1, lost=0.4))),
        failure,
    )

    def ranked(**query):
        return ok(owner.api.get(f"/sweeps/{sweep['id']}", **query))

    assert [job["id"] for job in ranked()["jobs"]] == [rough, close, exact, broken]
    assert [ranked(limit=limit)["best"] for limit in ("", "30 dB", "scores=0.001", "1e-9")] == [
        rough,
        close,
        exact,
        None,
    ]
    assert "accuracy limit" in ranked(limit="1e-9")["why_no_best"]
    page = text(owner.pages.get(sweep["url"], {"limit": "30dB"}))
    assert "Best on host: sample-cpu at fp32 , 3 ms" in page
    assert "scores is outside the limit of centred SNR ≥ 30 dB" in page
    assert finding_ids(owner.pages.get(sweep["url"], {"limit": "plenty"})) == ["bad-limit"]
    assert finding_ids(owner.pages.get(sweep["url"], {"limit": "score=0.001"})) == ["unknown-output"]
    assert refusal(owner.api.get(f"/sweeps/{sweep['id']}", limit="score=0.001"))["id"] == "unknown-output"


def test_a_stored_pass_whose_loss_was_excused_on_noise_is_ranked_only_under_a_limit(owner, stand_in, start):
    sweep, excused = ok(start()), result(1, lost=0.9, snr_db=1)
    excused.quantization.verdict = excused.quantization.outputs[0].verdict = "unverified"
    finish(stand_in, sweep, {"result": result(5)}, {"result": excused})
    best = [ok(owner.api.get(f"/sweeps/{sweep['id']}", limit=limit))["best"] for limit in ("", "1.0")]
    assert best == [job["id"] for job in sweep["jobs"]]


def test_an_error_without_an_snr_meets_no_limit_in_db(owner, stand_in, start):
    sweep = ok(start(scope={"precisions": ["fp16"]}))
    finish(stand_in, sweep, {"result": result(1, lost=0.5, snr_db=None)})
    assert ok(owner.api.get(f"/sweeps/{sweep['id']}", limit="1dB"))["best"] is None


def test_fp32_is_not_quietly_run_as_fp16(stand_in, start):
    stand_in.advertise(backends=[samples.backend(), NPU.model_copy(update={"precisions": ["fp16", "int8"]})])
    sweep = ok(start("SM8650", scope={"precisions": ["fp32"]}))
    assert combinations(sweep) == [("SM8650", samples.BACKEND, None)]
    assert [(each["backend"], each["id"]) for each in sweep["skipped"]] == [("npu", "unsupported-precision")]


def test_jobs_for_any_arm64_chip_share_one_device(stand_in, start):
    stand_in.advertise(devices=[samples.phone(), samples.phone("phone-2")])
    jobs = ok(start("arm64", "SM8650"))["jobs"]
    assert [job["request"]["device"] for job in jobs] == ["phone-1", "phone-1", None, None]


def test_an_emulators_time_is_never_ranked_or_plotted_against_hardware(owner, stand_in, start):
    stand_in.advertise(devices=[samples.host(), samples.board(soc="SA8295")])
    alone = ok(start("SA8295"))
    finish(stand_in, alone, {"result": result(0.1)}, {"result": result(0.2)})
    assert ok(owner.api.get(f"/sweeps/{alone['id']}"))["best"] is None
    assert "No recommendation. Nothing ran on hardware" in text(owner.pages.get(alone["url"]))

    mixed = ok(start("SA8295", "host", scope={"precisions": ["fp32"]}))
    finish(stand_in, mixed, {"result": result(0.1)}, {"result": result(9)})
    assert ok(owner.api.get(f"/sweeps/{mixed['id']}"))["best_by_soc"] == {"host": mixed["jobs"][1]["id"]}
    assert {dot.x for series in owner.pages.get(mixed["url"]).context["chart"].series for dot in series.dots} == {9}


def test_an_unverified_job_is_not_the_best(owner, stand_in, start):
    sweep = ok(start())
    finish(stand_in, sweep, {"result": unverified(1)}, {"result": result(5)})
    for limit in ("", "1e9"):
        ranked = ok(owner.api.get(f"/sweeps/{sweep['id']}", limit=limit))
        assert (ranked["best"], ranked["standings"][1]["why_not"]) == (sweep["jobs"][1]["id"], unverified().why)


@pytest.mark.parametrize(("int8_ms", "spread", "is_tied"), [(0.389, 0, True), (0.3, 0, False), (0.3, 0.3, True)])
def test_the_more_exact_of_jobs_that_tie_is_the_best(owner, stand_in, start, int8_ms, spread, is_tied):
    sweep = ok(start())
    exact, rough = Job.objects.order_by("id")
    for job, median, lost in ((exact, 0.391, None), (rough, int8_ms, 0.4)):
        stand_in.advance(job, "running")
        timed(stand_in, job, around(median, spread), lost=lost)
    ranked = ok(owner.api.get(f"/sweeps/{sweep['id']}"))
    (compared,) = ok(owner.api.get("/comparison", jobs=f"{exact.id},{rough.id}"))["verdicts"]
    assert (compared["relation"] == "within_noise") == is_tied
    assert ranked["best"] == ranked["jobs"][0]["id"] == (exact if is_tied else rough).id
    assert [each["ties_with"] for each in ranked["standings"]] == ([[rough.id], [exact.id]] if is_tied else [[], []])
    for shown in (text(owner.pages.get(sweep["url"])), sweep_command._describe(ranked)):
        assert (f"It ties with job {rough.id}" in shown and "more exact." in shown) == is_tied


@pytest.mark.parametrize("generated", [True, False])
def test_a_ranking_says_when_it_rests_on_generated_inputs(owner, stand_in, start, generated):
    sweep = ok(start(scope={"precisions": ["fp32"]}))
    finish(stand_in, sweep, {"result": result(generated_inputs=generated)})
    ranked = ok(owner.api.get(f"/sweeps/{sweep['id']}"))
    for shown in (" ".join(ranked["cautions"]), text(owner.pages.get(sweep["url"])), sweep_command._describe(ranked)):
        assert ("rests on generated inputs" in shown) == generated


def test_a_limit_bounds_the_whole_way_from_the_upload_to_the_device(owner, stand_in, start):
    sweep, quantized = ok(start(limits={"*": {"max_abs": 0.5}}, loss_limits={"*": {"max_abs": 9}})), result(1, lost=0.4)
    quantized.accuracy.outputs[0].max_abs = 0.4
    quantized.end_to_end = [quantized.accuracy.outputs[0].model_copy(update={"max_abs": 0.7})]
    finish(stand_in, sweep, {"result": result(5)}, {"result": quantized})
    best = [ok(owner.api.get(f"/sweeps/{sweep['id']}", limit=limit))["best"] for limit in ("", "0.7")]
    assert best == [job["id"] for job in sweep["jobs"]]


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=8))
@pytest.mark.django_db
def test_the_pareto_front_has_exactly_the_jobs_that_no_other_beats(figures):
    request = DeployRequest(soc="host", backend="b", model_version=1).model_dump()
    target = Target(soc="host", platform=samples.LINUX, runs_on="hardware").model_dump()
    shared = {
        "soc": "host",
        "status": "succeeded",
        "verdict": "pass",
        "ran_on": "hardware",
        "request_data": request,
        "target_data": target,
    }
    jobs = [
        Job(id=id, result_data=result(ms, lost=lost).model_dump(), **shared) for id, (ms, lost) in enumerate(figures)
    ]
    ranked = ranking.rank(jobs)
    front = {figures[job.id] for job, standing in ranked.entries if standing.on_front}
    staircase, least = set(), float("inf")
    for ms, lost in sorted(figures):
        if lost < least:
            staircase.add((ms, least := lost))
    assert front == staircase
    assert [figures[job.id] for job, _ in ranked.winners] == [min(figures)]


def test_the_form_starts_a_sweep_and_its_page_polls_until_it_is_cancelled(owner, version):
    form = {"model_version": version.id, "soc": "host", "backend": samples.BACKEND, "also": ["SM8650"]}
    url = owner.pages.post("/sweeps", form).url
    assert "4 jobs 4 to go" in text(page := owner.pages.get(url, headers=HTMX))
    assert "every 1s" in page.text
    tick()
    assert "every 1s" not in owner.pages.post(f"{url}/cancel", follow=True).text
    assert not Task.objects.exclude(state="done").exists()
    assert "host, SM8650" in text(owner.pages.get("/sweeps"))
    assert "no-device" in finding_ids(owner.pages.post("/sweeps", form | {"soc": "SM8550", "also": []}))
