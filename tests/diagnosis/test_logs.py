"""How a log is read, and how its lines become findings."""

import random

import pytest

from edgeweb.common.findings import Changes
from edgeweb.diagnosis.reasoning import JobFacts
from tests.diagnosis.support import findings_of, ids_of

LOADER = "Binary was created using {vulkan} but a loader of that name is not registered"
SKEL = "QnnDsp <E> Failed to load skel, error: 1008"
NO_STUB = 'Failed in loading stub: dlopen failed: library "libQnnHtpV73Stub.so" not found'
HARMLESS = "[ERROR] [Qnn ExecuTorch]:  <E> unexpected GraphHtpSettings option 66"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gbk"]
)
def test_any_encoding_and_line_ending_gives_the_same_line(encoding, ending):
    coloured = LOADER.replace("loader", "\x1b[1;31mloader\x1b[0m")
    log = ending.join(["caf\u00e9"] * 5000 + [f"E/TVM     ( 123): {coloured}", ""]).encode(encoding)
    [finding] = findings_of(log)
    assert (finding.id, finding.lines, finding.evidence) == (
        "tvm-loader-missing",
        [5001],
        [f"E/TVM     ( 123): {LOADER}"],
    )


def test_a_cause_is_found_wherever_it_lies_among_any_bytes():
    chance = random.Random(6)
    for _ in range(40):
        junk = [
            b"log " + chance.randbytes(chance.randrange(300)).replace(b"\r", b"")
            for _ in range(chance.randrange(1, 400))
        ]
        before = b"\n".join(junk) + b"\n"
        [finding] = findings_of(before + LOADER.encode() + chance.choice([b"", b"\n" + before]))
        assert (finding.id, finding.lines) == ("tvm-loader-missing", [before.count(b"\n") + 1])


def test_an_enormous_line_is_shown_from_near_its_error():
    [finding] = findings_of(f"{'x' * 1_000_000} {LOADER} {'y' * 1_000_000}")
    assert (LOADER in finding.evidence[0], len(finding.evidence[0]), finding.lines) == (True, 1000, [1])


def test_a_flood_of_noise_hides_nothing():
    [finding] = findings_of(f"{HARMLESS}\n" * 20_000 + "[ERROR] the sprocket is bent\n")
    assert (finding.id, finding.certainty, finding.lines) == ("unknown-failure", "unknown", [20_001])


@pytest.mark.parametrize(
    "log", ["0 errors, 0 failed\nmax error: 1e-6\nexit status 0\n", HARMLESS, "\0" * 9000 + "Done"]
)
def test_a_healthy_log_gives_nothing(log):
    assert ids_of(log) == []


def test_the_root_cause_leads_wherever_it_stands_and_the_rest_is_folded_under_it():
    [finding] = findings_of(f"{SKEL}\n{HARMLESS}\n{NO_STUB}\n{SKEL}\nSegmentation fault\n")
    assert (finding.id, finding.evidence) == ("stub-not-found", [NO_STUB])
    assert finding.follow_on == [SKEL, "Segmentation fault"]


def test_what_the_job_knows_chooses_between_the_causes_of_one_code():
    likely = findings_of(SKEL)
    assert ({each.certainty for each in likely}, likely[0].id) == ({"likely"}, "skel-not-found")
    narrowed = ids_of(SKEL, JobFacts(ruled_out={"skel-not-found", "skel-wrong-version"}))
    assert narrowed[0] == likely[1].id
    assert not {"skel-not-found", "skel-wrong-version"} & set(narrowed)


def test_a_setting_is_offered_only_where_the_job_can_take_it():
    log = "<E> The SocModel doesn't support FP16"
    assert findings_of(log)[0].retry is None
    known = JobFacts(can_change=lambda changes: changes.precision == "int8")
    assert findings_of(log, known)[0].retry == Changes(precision="int8")


@pytest.mark.parametrize(
    ("lines", "first", "also"),
    [
        ([SKEL, "double free or corruption (out)"], "skel-not-found", "memory-corruption"),
        (['dlopen failed: library "libother.so" not found', SKEL], "library-missing", "skel-not-found"),
        (["qcom,fastrpc: No session available", SKEL], "skel-not-found", "qnn-mixed-sdks"),
    ],
)
def test_an_incidental_error_does_not_hide_a_specific_one(lines, first, also):
    found = ids_of("\n".join(lines))
    assert (found[0], also in found) == (first, True)


def test_an_error_before_a_run_was_measured_is_no_failure():
    error = "21:01:39.041 [run] ERROR: [litert_compiled_model.cc:165] Failed to invoke"
    assert ids_of(error) == ["unknown-failure"]
    assert ids_of(f"{error}\n21:01:39.200 [run] The median of 5 runs is 1 ms") == []


def test_an_error_that_was_overcome_is_no_cause():
    offline, pushed = "adb: device offline", "app: 1 file pushed, 0 skipped. 20 MB/s"
    assert ids_of(f"{offline}\n{pushed}\n{LOADER}") == ["tvm-loader-missing"]
    assert ids_of(f"{pushed}\n{offline}") == ["adb-offline"]


def test_an_operator_that_qnn_rejects_is_no_cause_once_the_model_has_compiled():
    rejected = "QNN.backendValidateOpConfig() failed for node `pick` of type `GatherNd` with error code 3110"
    assert ids_of(rejected) == ["qnn-operator-rejected"]
    assert ids_of(f"{rejected}\n[export] 200 of 202 operators went to the Hexagon NPU") == []
