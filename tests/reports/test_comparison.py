import random
import statistics

import pytest

from edgeweb.protocol import noise
from edgeweb.protocol.results import Temperature
from tests.pages.reading import finding_ids, text
from tests.reports.support import timed
from tests.support import samples
from tests.support.callers import ok, refusal

STEADY = [10 + run % 5 / 10 for run in range(50)]


@pytest.fixture
def run(stand_in, make_job):
    stand_in.advertise(devices=[samples.host(), samples.phone(), samples.board(soc="SA8295")])
    return lambda times, result=None, **request: timed(stand_in, make_job("running", **request), times, **result or {})


def compared(person, *jobs):
    return ok(person.api.get("/comparison", jobs=",".join(str(job.id) for job in jobs)))


def test_each_job_is_compared_with_the_first(teammate, run, make_job):
    first = run(STEADY, {"input_shapes": ["1×3×8×8"]})
    others = {
        "faster": run([ms / 2 for ms in STEADY], {"input_shapes": ["1×8×8×3"]}),
        "slower": run([ms * 1.2 for ms in STEADY]),
        "within_noise": run([ms * 1.02 for ms in STEADY]),
        "too_few_runs": run([1, 2]),
    }
    verdicts = compared(teammate, first, *others.values())["verdicts"]
    assert [verdict["relation"] for verdict in verdicts] == list(others)
    assert "2.00 times as fast" in verdicts[0]["summary"]

    unlike = {
        "virtual board": run(STEADY, soc="SA8295"),
        "its inputs are 4×3×8×8": run(STEADY, {"input_shapes": ["4×3×8×8"]}),
        "no measured time": make_job("failed"),
        "not finished": make_job("queued"),
    }
    for verdict, reason in zip(compared(teammate, first, *unlike.values())["verdicts"], unlike, strict=True):
        assert (verdict["relation"], verdict["ratio"], reason in verdict["summary"]) == ("not_comparable", None, True)


def test_only_what_differed_is_listed(owner, run):
    def conditions(degrees, version):
        return {"temperature": Temperature(before_c=30, peak_c=degrees), "versions": {"cc": "12", "runtime": version}}

    first = run(STEADY, conditions(40, "1.0"))
    second = run(STEADY, conditions(70, "1.1"), soc="SM8650", threads=4, options={"arena": False})
    answer = compared(owner, first, second)
    differences = {row["name"]: row["values"] for row in answer["differences"]}
    assert set(differences) == {
        "SoC",
        "Device",
        "System",
        "Temperature",
        "Threads",
        "Option arena",
        "Version of runtime",
    }
    assert (differences["Option arena"], differences["Version of runtime"]) == (["true", "false"], ["1.0", "1.1"])
    assert len(answer["verdicts"][0]["cautions"]) == 3
    assert answer["operators"][0] == {"name": "Conv", "values": ["1.4 ms", "1.4 ms"]}


def test_the_page_has_one_address_and_survives_a_mistyped_job(owner, outsider, run):
    first, second = run(STEADY), run(STEADY, soc="SA8295")
    address = owner.address(f"/compare?jobs={second.id},{first.id}")
    assert owner.pages.get("/compare", {"jobs": f"{second.id} {first.id},{second.id}"}).url == address
    assert owner.pages.get("/compare", {"jobs": second.id, "add": f"#{first.id}"}).url == address
    page = owner.pages.get(address)
    assert "10.2 ms (emulated) 10.2 ms" in text(page)
    assert [series.name for series in page.context["chart"].series] == [f"#{first.id} sample-cpu fp32"]
    for typed, finding in (("x", "bad-value"), ("999", "not-found"), (",".join(map(str, range(20))), "too-many-jobs")):
        page = owner.pages.get(f"{address}&add={typed}")
        assert (finding_ids(page), len(page.context["columns"])) == ([finding], 2)
    assert "tiny" not in text(outsider.pages.get(f"/compare?jobs={first.id}"), 422)
    refusal(outsider.api.get("/comparison", jobs=first.id), 404)


@pytest.mark.parametrize("count", [20, 50, 500])
@pytest.mark.parametrize("spread", [0.01, 0.1])
def test_noise_is_seldom_taken_for_a_change_or_a_change_for_noise(count, spread):
    chance = random.Random(count)

    def differs(factor):
        first, second = ([scale * chance.lognormvariate(0, spread) for _ in range(count)] for scale in (1, factor))
        return abs(statistics.median(first) - statistics.median(second)) > noise.margin(
            noise.timing(first), noise.timing(second)
        )

    assert sum(differs(1) for _ in range(100)) <= 2
    assert sum(differs(1.4) for _ in range(100)) >= 98


def test_a_run_that_drifts_has_a_wide_margin():
    assert noise.margin(noise.timing([10] * 40 + [14] * 10), noise.timing([10] * 50)) >= 2
