import pytest

from edgeweb.protocol.backends import Readiness
from tests.support import samples
from tests.support.callers import ok, refusal
from tests.support.stand_in import StandIn
from workers.backends.readiness import describe_with_readiness
from workers.backends.registry import BACKENDS

NO_SDK = Readiness(ready=False, missing="The vendor's SDK is not installed.", fix="Install the SDK.")


def place(person, **choices):
    return person.api.post("/placements", {"soc": "SM8650", "backend": samples.BACKEND} | choices)


@pytest.mark.parametrize(
    ("choices", "cause", "words"),
    [
        ({"backend": "other"}, "unknown-backend", "Use one of: sample-cpu"),
        ({"soc": "SM8651"}, "unknown-soc", "Did you mean SM8650"),
        ({"soc": "MT6989"}, "unsupported-soc", "cannot run on MT6989 (Dimensity 9300)"),
        ({"soc": "host", "os": "android"}, "unsupported-os", "--os linux"),
        ({"precision": "int8"}, "unsupported-precision", "fp32 or fp16"),
        ({"options": {"speed": 1}}, "unknown-option", "level, arena"),
        ({"options": {"level": "most"}}, "bad-option", "one of: none, all"),
        ({"options": {"arena": 2}}, "bad-option", "true or false"),
        ({"device": "phone-1", "run_on": "none"}, "conflicting-options", "--run-on none"),
        ({"device": "phone-2"}, "unknown-device", "phone-2"),
        ({"device": "host-1"}, "wrong-device", "has host, not SM8650"),
        ({"device": "phone-1", "os": "linux"}, "wrong-device", "runs android, not linux"),
        ({"run_on": "simulator"}, "no-simulator", "--run-on none"),
        ({"soc": "SA8295"}, "no-device", "--virtual SA8295:linux"),
        ({"soc": "SA8295", "run_on": "device"}, "no-device", "--run-on none"),
        ({"os": "linux"}, "no-device", "runs android, not linux"),
        ({"colour": "red"}, "bad-value", "colour"),
    ],
)
def test_a_refusal_names_its_cause_alike_in_preview_and_submit(owner, version, choices, cause, words):
    finding = refusal(place(owner, **choices))
    assert finding["id"] == cause
    assert words in f"{finding['cause']} {finding['fix']}"
    assert refusal(owner.ask_for_job(version, **{"soc": "SM8650"} | choices)) == finding


def test_a_server_without_workers_says_so(owner):
    assert refusal(place(owner))["id"] == "no-worker"


@pytest.mark.parametrize(("part", "run_on"), [("export", "none"), ("device", "auto"), ("simulator", "simulator")])
def test_a_missing_sdk_is_named_before_a_missing_device(owner, stand_in, part, run_on):
    stand_in.advertise(backends=[samples.backend(**{part: NO_SDK})])
    finding = refusal(place(owner, soc="SA8295", run_on=run_on))
    assert (finding["id"], finding["fix"].startswith(NO_SDK.fix)) == ("backend-not-ready", True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"state": "unauthorized", "advice": "Tap Allow.", "platform": None}, "is unauthorized. Tap Allow."),
        ({"state": "unusable", "advice": "Its disk is full."}, "is unusable. Its disk is full."),
        ({"platform": samples.ANDROID.model_copy(update={"abi": "armv7l"})}, "cannot build for"),
    ],
)
def test_a_device_with_the_right_soc_that_cannot_be_used_is_explained(owner, stand_in, changes, words):
    stand_in.advertise(devices=[samples.phone("phone-2", soc="SM8550", **changes)])
    assert words in refusal(place(owner, soc="SM8550"))["cause"]


def test_a_32_bit_board_is_a_near_miss_for_any_arm64_job(owner, stand_in):
    narrow = samples.ARM_LINUX.model_copy(update={"abi": "armv7l"})
    board = samples.phone(soc=None, state="unusable", advice="It runs a 32-bit system.", platform=narrow)
    stand_in.advertise(devices=[board])
    assert "It runs a 32-bit system." in refusal(place(owner, soc="arm64"))["cause"]


@pytest.mark.parametrize(("soc", "runs_on"), [("SM8550", "simulator"), ("QCS8550", "hardware")])
def test_a_chip_that_qualcomms_linux_libraries_refuse_is_passed_over(owner, stand_in, soc, runs_on):
    backend = describe_with_readiness(BACKENDS["onnxruntime-qnn"])
    recent = samples.ARM_LINUX.model_copy(update={"libc_version": "2.35"})
    stand_in.advertise(backends=[backend], devices=[samples.phone(soc=soc, platform=recent)])
    assert place(owner, soc=soc, backend=backend.id).json()["runs_on"] == runs_on
    if runs_on == "simulator":
        assert "refuse this chip" in refusal(place(owner, soc=soc, backend=backend.id, run_on="device"))["cause"]


def test_a_device_whose_own_worker_lacks_the_backend_is_refused(owner, stand_in):
    laptop, phones = StandIn("laptop", owner.team), [samples.phone("phone-2", soc="SM8550")]
    laptop.advertise(backends=[], devices=phones)
    assert "laptop, which does not have sample-cpu" in refusal(place(owner, soc="SM8550"))["cause"]
    # The worker that prepares the job sends all that the device needs.
    laptop.advertise(backends=[samples.backend(device=NO_SDK)], devices=phones)
    assert place(owner, soc="SM8550").status_code == 200


def test_another_teams_devices_are_neither_used_nor_mentioned(outsider, stand_in):
    assert "phone-1" not in refusal(place(outsider, os="linux"))["cause"]
    assert refusal(place(outsider, device="phone-1"))["id"] == "unknown-device"
    assert "grant" in refusal(place(outsider, soc="host"))["fix"]


def test_the_target_is_the_devices_platform_and_names_it_only_when_asked(owner, stand_in):
    target = {
        "soc": "SM8650",
        "platform": samples.ANDROID.model_dump(),
        "runs_on": "hardware",
        "device": None,
        "tuning_records": [],
        "baseline": None,
    }
    assert ok(place(owner, soc="Snapdragon 8 Gen 3")) == target
    assert ok(place(owner, device="at-phone-1")) == target | {"device": "phone-1"}


def test_hardware_is_preferred_to_a_board_unless_it_is_offline(owner, stand_in):
    stand_in.advertise(devices=[samples.board(), samples.phone()])
    assert ok(place(owner, soc="arm64"))["runs_on"] == "hardware"
    assert ok(place(owner, soc="arm64", os="linux"))["runs_on"] == "emulator"
    stand_in.advertise(devices=[samples.board()])
    assert ok(place(owner, soc="arm64"))["runs_on"] == "emulator"


def test_the_simulator_stands_in_only_when_no_device_is_known(owner, stand_in):
    stand_in.advertise(backends=[samples.backend(simulator=Readiness())], devices=[])
    assert ok(place(owner))["runs_on"] == "hardware"
    assert ok(place(owner, run_on="simulator"))["runs_on"] == "simulator"
    assert ok(place(owner, soc="SA8295"))["runs_on"] == "simulator"
    assert refusal(place(owner, soc="SA8295", run_on="device"))["id"] == "no-device"


@pytest.mark.parametrize(("systems", "chosen"), [(["android", "linux"], "linux"), (["android"], "android")])
def test_a_build_is_for_the_socs_usual_system_if_the_backend_has_it(owner, stand_in, systems, chosen):
    stand_in.advertise(backends=[samples.backend(systems=systems)])
    assert ok(place(owner, soc="SA8295", run_on="none"))["platform"]["os"] == chosen
