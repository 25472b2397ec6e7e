"""Whether code can reach a Qualcomm DSP, and whether that DSP can run it."""

import re
from pathlib import Path

from edgeweb.common import socs
from edgeweb.common.findings import Changes, Finding
from edgeweb.common.units import version_key
from workers.preflight import elf
from workers.preflight.contents import mapped, matches
from workers.preflight.needs import ContextBinary, Dsp
from workers.preflight.results import CheckInput, CheckResult, doubtful, failed, fault, listed, not_checked, passed

_BACKEND = "libQnnHtp.so"
# Every library of an SDK, and every context binary that it writes, holds the SDK's build id.
_BUILD = re.compile(rb"v([0-9]\.[0-9]{1,3}\.[0-9]{1,3})\.[0-9]{12}")
# The audio, modem and sensor DSPs. On older kernels, one adsprpc node serves all.
_OTHER_DSPS = re.compile("fastrpc-[ams]dsp")
_WHOLE_SDK = "Point the worker at a whole, unchanged SDK that covers this chip, and run the job again."
_AGAIN = "Deploy the model from before it was compiled, so that it is compiled for this device."


def stub_and_skel(check_input: CheckInput, dsp: Dsp) -> CheckResult:
    bundle, survey = check_input.bundle, check_input.survey
    skel = bundle.find(dsp.skel, bundle.dsp_folders)
    findings = _wrong_code(check_input, dsp)
    absent = [name for name in (dsp.stub, dsp.skel) if name and not bundle.named(name)]
    if dsp.stub in absent and survey.presence(dsp.stub) == "missing":
        cause = f"The bundle has no {dsp.stub}, the half of the NPU's driver that runs on the CPU."
        findings.append(fault("stub-not-found", "setup", cause, _WHOLE_SDK))
    # Android hides the DSP's folders from the shell, so for a skel that we meant to bring, no answer is a no.
    if skel is None and survey.presence(dsp.skel) != "found":
        cause = f"The bundle has no {dsp.skel}, the library that runs on the DSP, and the device shows none."
        fix = _WHOLE_SDK
        if dsp.skel not in absent:
            cause = f"{bundle.named(dsp.skel)} is in no folder of ADSP_LIBRARY_PATH, where the DSP looks for it."
            fix = "Put its folder on that path, which separates by semicolons and not by colons."
        findings.append(fault("skel-not-found", "setup", cause, fix))
    if findings:
        return failed(*findings)
    if skel is None or absent:
        return doubtful(f"The device's own {listed(absent or [dsp.skel])} will be used, which may be of another SDK.")
    needed = bundle.natives[skel].libraries if skel in bundle.natives else []
    if lacking := [it for it in needed if not bundle.find(it, bundle.dsp_folders) and survey.presence(it) == "missing"]:
        return doubtful(
            f"{dsp.skel} needs {listed(lacking)}, which is not on the DSP's path. Its firmware may have it."
        )
    if not (check_input.soc and check_input.soc.hexagon):
        return not_checked(f"{dsp.skel} is on the DSP's path, but the device's Hexagon version is not known.")
    detail = f"{dsp.skel} suits a Hexagon v{check_input.soc.hexagon}, and is on the DSP's path."
    return passed(detail, "skel-not-found", "stub-not-found", "skel-wrong-version")


def fastrpc(check_input: CheckInput) -> CheckResult:
    nodes, readable = (
        [node for node in check_input.survey.words(name) if not _OTHER_DSPS.search(node)]
        for name in ("fastrpc", "fastrpc_readable")
    )
    if readable:
        return passed(f"The device has {listed(nodes)}.", "fastrpc-device-missing")
    if nodes and check_input.platform.os == "android":
        return not_checked(f"The shell may not open {listed(nodes)}, but Android can open it on a program's behalf.")
    if nodes:
        cause = f"The user that adb runs as may not open {listed(nodes)}, through which programs reach the DSP."
        fix = "Add that user to the node's group, usually fastrpc, or add a udev rule for it. Then restart adbd."
        return failed(fault("fastrpc-permission-denied", "device", cause, fix))
    if not (check_input.survey.words("devices") and check_input.survey.is_whole):
        return not_checked("The device does not list its /dev.")
    cause = "The device has no FastRPC node for its compute DSP, such as /dev/fastrpc-cdsp, so nothing can reach that."
    fix = (
        "Check in `dmesg` that the fastrpc driver is loaded and that the compute DSP's firmware has started. "
        "A virtual board has no DSP: use the simulator."
    )
    return failed(fault("fastrpc-device-missing", "device", cause, fix, Changes(run_on="simulator")))


def sdk_versions(check_input: CheckInput, context: ContextBinary) -> CheckResult:
    files, dsp = check_input.bundle.files, check_input.bundle.needs.dsp
    names = [_BACKEND, *((dsp.stub, dsp.skel) if dsp else ())]
    builds = {name: _build_of(files[path]) for name in names if (path := check_input.bundle.named(name))}
    builds = {name: build for name, build in builds.items() if build}
    compiled, running, findings = _build_of(files[context.file]), builds.get(_BACKEND), []
    if len(set(builds.values())) > 1:
        origins = listed(f"{name} is from {build}" for name, build in builds.items())
        findings.append(
            fault("qnn-mixed-sdks", "setup", f"QNN's libraries must be of one SDK, and {origins}.", _WHOLE_SDK)
        )
    if compiled and running and version_key(compiled)[:2] > version_key(running)[:2]:
        cause = f"The model was compiled with QNN {compiled}, and the older QNN {running} cannot load it."
        fix = f"Give the worker the QNN SDK {compiled} or a later one, and choose it with --option sdk. Or upload the "
        findings.append(fault("context-newer-sdk", "setup", cause, f"{fix}model from before it was compiled."))
    if findings:
        return failed(*findings)
    if not (compiled and running):
        return not_checked(f"{_BACKEND if compiled else 'The model'} does not name its SDK.")
    detail = f"The model was compiled with QNN {compiled}, and runs with {running}."
    if version_key(compiled) > version_key(running):
        return doubtful(detail)
    return passed(detail, "context-newer-sdk", *(["qnn-mixed-sdks"] if len(builds) == len(names) else []))


def chip(check_input: CheckInput, context: ContextBinary) -> CheckResult:
    """Checks that the model suits the device's NPU, which also runs code for an older Hexagon with no more VTCM."""
    device, made_for, findings = check_input.soc, socs.find(context.chip), []
    if device is None:
        return not_checked("The device's chip is not in the catalogue.")
    if context.fp16 and device.npu_fp16 is False:
        cause = f"The model computes in fp16, and the NPU of {device.id} computes only in integers."
        fix = "Deploy the fp32 model with --precision int8 or 16a8w."
        findings.append(fault("npu-no-fp16", "request", cause, fix, Changes(precision="16a8w")))
    if made_for and device.hexagon and (made_for.hexagon or 0) > device.hexagon:
        cause = f"The model is compiled for a Hexagon v{made_for.hexagon}, and {device.id} has a v{device.hexagon}."
        findings.append(fault("context-wrong-chip", "model", cause, _AGAIN))
    if made_for and device.vtcm_mb and (made_for.vtcm_mb or 0) > device.vtcm_mb:
        cause = f"The model is compiled for {made_for.vtcm_mb} MB of VTCM, and {device.id} has {device.vtcm_mb} MB."
        findings.append(fault("context-vtcm-too-large", "model", cause, _AGAIN))
    if findings:
        return failed(*findings)
    if made_for is None:
        return not_checked("The model does not name a chip that the catalogue has.")
    if made_for != device:
        return doubtful(
            f"The model is compiled for {made_for.id}. {device.id} should load it, and may be slower for it."
        )
    cleared = ["context-wrong-chip", *(["context-vtcm-too-large"] if device.vtcm_mb else [])]
    return passed(f"The model is compiled for {device.id}.", *cleared, *([] if context.fp16 else ["npu-no-fp16"]))


def _wrong_code(check_input: CheckInput, dsp: Dsp) -> list[Finding]:
    wanted, findings = check_input.soc and check_input.soc.hexagon, []
    for name, facts in check_input.bundle.natives.items():
        if matches(name, dsp.files) and facts.abi != elf.HEXAGON:
            cause = f"{name} is built for {facts.abi}, and it is the DSP that loads it."
            findings.append(fault("wrong-architecture", "setup", cause, _WHOLE_SDK))
        elif matches(name, dsp.files) and wanted and facts.hexagon and not dsp.suits(facts.hexagon, wanted):
            cause = f"{name} is built for Hexagon v{facts.hexagon}, and the device has a v{wanted}."
            findings.append(fault("skel-wrong-version", "setup", cause, _WHOLE_SDK))
    return findings


def _build_of(path: Path) -> str:
    with mapped(path) as content:
        found = _BUILD.search(content)
        return found[1].decode() if found else ""
