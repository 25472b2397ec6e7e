"""What a worker makes of the administrator's settings, and what it says of those that are absent or wrong."""

import shutil
from pathlib import Path

import pytest

from tests.support.vendors import supplies
from tests.workers.backends.support import ANDROID, destination, linux, runtime_of
from workers import doctor
from workers.backends import readiness, registry
from workers.host.context import Context
from workers.host.supplies import NotReady


def advert(name):
    return readiness.describe_with_readiness(registry.require(name))


def lack_of(*job, **options):
    with pytest.raises(NotReady) as raised:
        runtime_of(*job, **options)
    return raised.value


def test_with_nothing_supplied_qnn_exports_and_simulates_and_names_all_that_a_phone_needs():
    backend = advert("executorch-qnn")
    assert (backend.export.ready, backend.simulator.ready, backend.device.ready) == (True, True, False)
    gap = backend.readiness("device", {}, ANDROID)
    assert all(f"EDGEWEB_{name}" in gap.fix for name in ("QNN_SDK", "ANDROID_NDK", "EXECUTORCH_SOURCE"))
    assert "v1.5.1" in gap.fix
    assert "NDK" not in backend.readiness("device", {}, linux("2.31")).fix

    checks = doctor.run_checks(Context())
    assert checks.ok
    assert any(gap.missing in check.detail and gap.fix == check.fix for check in checks.checks)


def test_onnx_runtimes_wheels_serve_only_a_recent_linux():
    backend = advert("onnxruntime-qnn")
    systems = (linux("2.35"), linux("2.34"), linux("2.31"), ANDROID)
    assert [backend.readiness("device", {}, system).ready for system in systems] == [True, True, False, False]


def test_mediatek_cannot_even_export_without_its_sdk_and_is_ready_with_it(request):
    assert "EDGEWEB_NEUROPILOT_SDK" in advert("executorch-mediatek").export.fix
    request.getfixturevalue("supplied")
    assert advert("executorch-mediatek").export.ready
    assert advert("executorch-mediatek").device.ready


@pytest.mark.parametrize(("tag", "interpreter"), [("cp310-cp310-linux_x86_64", "python3.10"), ("py3-none-any", None)])
def test_mediateks_wheels_get_the_python_that_they_were_made_for(monkeypatch, tmp_path, tag, interpreter):
    for name in (
        f"mtk_converter-8.9.1-{tag}",
        f"mtk_converter-8.13.0-{tag}",
        "mtk_converter-8.13.0-cp399-cp399-any",
        "mtk_neuron-8.2.23-py3-none-any",
    ):
        supplies.write(tmp_path / f"{name}.whl")
    monkeypatch.setenv("EDGEWEB_NEUROPILOT_SDK", str(tmp_path))
    job = destination("executorch-mediatek", "MT6991", ANDROID)
    exporter = registry.require("executorch-mediatek").exporter(job)
    toolkit = exporter.program.toolkit
    assert (toolkit.interpreter and toolkit.interpreter.name, exporter.options) == (interpreter, {"chip": "mt6991"})
    assert "8.13.0" in toolkit.wheels[0].name


def test_each_named_sdk_has_its_own_framework_and_doctor_prints_the_settings(supplied, monkeypatch, tmp_path):
    supplies.qnn_sdk(newer := tmp_path / "my sdk", "2.51.0")
    monkeypatch.setenv("EDGEWEB_QNN_SDK_NEXT", str(newer))
    backend = registry.require("executorch-qnn")
    assert backend.describe().options[1].choices == ["default", "next", "wheel"]

    toolkit = backend.exporter(destination("executorch-qnn", "SM8650", ANDROID, sdk="next")).program.toolkit
    assert (toolkit.base.version_of("executorch"), toolkit.mounts.variables["QNN_SDK_ROOT"]) == ("1.6.0", str(newer))
    assert "--branch v1.6.0" in lack_of("executorch-qnn", "SM8650", ANDROID, sdk="next").fix
    assert "sdk=default" in lack_of("executorch-qnn", "SM8650", ANDROID, sdk="wheel").fix
    printed = str(doctor.run_checks(Context()))
    assert f"export EDGEWEB_QNN_SDK_NEXT='{newer}'\n" in printed
    assert "export EDGEWEB_EXECUTORCH_VERSION_NEXT=1.6.0\n" in printed
    assert "export EDGEWEB_ONNXRUNTIME_QNN_VERSION_NEXT=2.7.0\n" in printed

    monkeypatch.setenv("EDGEWEB_EXECUTORCH_VERSION_NEXT", "v1.5.1")
    assert runtime_of("executorch-qnn", "SM8650", ANDROID, sdk="next").versions["qnn"].startswith("2.51.0")


@pytest.mark.parametrize("name", ["QNN_SDK", "ANDROID_NDK", "OE_SDK", "EXECUTORCH_SOURCE", "NEUROPILOT_SDK"])
@pytest.mark.parametrize("exists", [True, False])
def test_a_setting_that_names_the_wrong_folder_fails_doctor_and_breaks_no_status_report(
    supplied, monkeypatch, tmp_path, name, exists
):
    (tmp_path / "something").touch()
    monkeypatch.setenv(f"EDGEWEB_{name}", str(tmp_path if exists else tmp_path / "absent"))
    checks = doctor.run_checks(Context())
    assert not checks.ok
    assert all(f"EDGEWEB_{name}" in check.detail for check in checks.checks if check.status == "missing")
    assert all(advert(backend).id == backend for backend in registry.BACKENDS)


@pytest.mark.usefixtures("supplied")
def test_an_sdk_without_the_chips_hexagon_says_which_file_it_lacks():
    assert "libQnnHtpV79Stub.so" in lack_of("onnxruntime-qnn", "SM8750", ANDROID).missing


def test_an_unpacked_aar_serves_the_cpu_and_with_qualcomms_plugin_the_npu(supplied, monkeypatch, tmp_path):
    monkeypatch.delenv("EDGEWEB_ONNXRUNTIME_SOURCE")
    core = supplies.library(tmp_path / "core/jni/arm64-v8a/libonnxruntime.so")
    shutil.copy("/bin/sh", supplies.write(tmp_path / "core/jni/a-x86_64/libonnxruntime.so"))
    monkeypatch.setenv("EDGEWEB_ONNXRUNTIME_PREBUILT_ANDROID", str(tmp_path / "core"))
    assert runtime_of("onnxruntime-cpu", "SM8650", ANDROID).libraries[0].toolkit.files == {core.name: core}
    assert "ONNX Runtime with QNN" in lack_of("onnxruntime-qnn", "SM8650", ANDROID).missing

    supplies.library(tmp_path / "qnn/libonnxruntime_providers_qnn.so", "void CreateEpFactories(void) {}")
    monkeypatch.setenv("EDGEWEB_ONNXRUNTIME_PREBUILT_ANDROID", f"{tmp_path / 'core'}:{tmp_path / 'qnn'}")
    assert ("plugin", "lib/libonnxruntime_providers_qnn.so") in runtime_of(
        "onnxruntime-qnn", "SM8650", ANDROID
    ).settings


def test_a_prebuilt_executorch_is_taken_for_the_delegate_that_it_has(supplied, monkeypatch, tmp_path):
    monkeypatch.delenv("EDGEWEB_EXECUTORCH_SOURCE")
    supplies.write(tmp_path / "lib/cmake/ExecuTorch/executorch-config.cmake")
    supplies.library(tmp_path / "lib/executorch/backends/qualcomm/libqnn_executorch_backend.so")
    monkeypatch.setenv("EDGEWEB_EXECUTORCH_PREBUILT_ANDROID", str(tmp_path))
    assert runtime_of("executorch-qnn", "SM8650", ANDROID).engine.origin == Path(tmp_path)
    assert "MediaTek Neuron" in lack_of("executorch-mediatek", "MT6989", ANDROID).missing
    assert not runtime_of("executorch-xnnpack", "SM8650", ANDROID).tied_to_system


def test_a_tree_for_a_later_qnn_sdk_serves_the_other_backends_too(supplied, monkeypatch, tmp_path):
    supplies.qnn_sdk(tmp_path / "sdk", "2.51.0")
    supplies.write(tmp_path / "tree/runtime/executor/method.h")
    supplies.write(tmp_path / "tree/version.txt", "1.6.0a0")
    monkeypatch.setenv("EDGEWEB_QNN_SDK", str(tmp_path / "sdk"))
    monkeypatch.setenv("EDGEWEB_EXECUTORCH_SOURCE", str(tmp_path / "tree"))
    assert doctor.run_checks(Context()).ok
    assert all(
        advert(name).readiness("device", {}, ANDROID).ready for name in registry.BACKENDS if "executorch" in name
    )


def test_doctor_warns_of_a_pair_that_fails_and_refuses_an_old_ndk(supplied, monkeypatch, tmp_path):
    supplies.qnn_sdk(tmp_path / "sdk", "2.48.40")
    supplies.ndk(tmp_path / "ndk")
    supplies.write(tmp_path / "ndk/source.properties", "Pkg.Revision = 21.4.7075529")
    monkeypatch.setenv("EDGEWEB_QNN_SDK", str(tmp_path / "sdk"))
    monkeypatch.setenv("EDGEWEB_ANDROID_NDK", str(tmp_path / "ndk"))
    found = {(check.name, check.status) for check in doctor.run_checks(Context()).checks}
    assert {("executorch-qnn", "warning"), ("android ndk", "missing")} <= found
