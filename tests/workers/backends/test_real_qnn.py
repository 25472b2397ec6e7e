"""The catalogue of SoCs, compared with what Qualcomm's real compiler and its real arm64 libraries say of each chip."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from edgeweb.common import socs
from tests.support import models
from tests.workers.backends.support import linux, runtime_of
from workers.backends.onnxruntime.qnn import plugin
from workers.backends.qualcomm import htp, sdks
from workers.devices.virtual import emulation, rootfs
from workers.devices.virtual.spec import BoardSpec
from workers.frameworks import toolkits
from workers.host.context import Context
from workers.toolchains import gcc, glibc
from workers.toolkits.programs import BUBBLEWRAP

pytestmark = pytest.mark.large
SUPPORT = Path(models.__file__).parent
# Linux has these ids and QNN does not.
UNDETECTED = {480, 499}
# For this one, QNN asks the DSP before it chooses a stub.
ASKS_THE_DSP = "SA8797"
HALF_QUANTIZED = """m (float[1,4] x) => (float[1,4] in_fp16, float[1,4] in_int8) <float s = {0.1}, uint8 z = {0}> {
    in_fp16 = Relu (x)
    a = QuantizeLinear (x, s, z)
    b = DequantizeLinear (a, s, z)
    c = Sigmoid (b)
    d = QuantizeLinear (c, s, z)
    in_int8 = DequantizeLinear (d, s, z)
}"""


def sections(log, heading):
    _, *parts = re.split(rf"^{heading} (\d+)$", log, flags=re.MULTILINE)
    return dict(zip(map(int, parts[::2]), parts[1::2], strict=True))


def test_the_compiler_gives_each_chip_the_catalogues_hexagon_vtcm_and_fp16(tmp_path):
    mounts = plugin.compiler(sdks.require(sdks.WHEEL)).mounts
    for toolkit in (toolkits.ONNX, *mounts.toolkits):
        toolkit.ensure(Context())
    model, ids = models.from_text(tmp_path / "m.onnx", HALF_QUANTIZED), {str(soc.qnn_id) for soc in htp.chips()}
    argv = [toolkits.ONNX.python, SUPPORT / "qnn_compiles.py", model, *ids]
    variables = {**mounts.variables, "ORT_DISABLE_TELEMETRY": "1"}
    logs = sections(subprocess.run(argv, env=variables, capture_output=True, text=True, check=True).stderr, "QNN id")

    def said(log):
        hexagon, vtcm = (int(re.search(rf"graph option: {name} = (\d+)", log)[1]) for name in ("min_arch", "vtcm_size"))
        return hexagon, vtcm >> 20, "SocModel doesn't support FP16" in log

    wanted = {soc.id: (soc.hexagon, soc.vtcm_mb, soc.npu_fp16 is False) for soc in htp.chips()}
    assert {soc.id: said(logs[soc.qnn_id]) for soc in htp.chips()} == wanted


def on_arm64(folder, kernel_ids):
    """Returns QNN's log for each kernel id, from the libraries that a job pushes."""
    context, root = Context(), folder / "root"
    for name in ("root/lib64", "root/proc", "root/dev", "soc0"):
        (folder / name).mkdir(parents=True)
    (root / "lib").symlink_to("lib64")
    glibc.copy_runtime("aarch64", root / "lib64", context)
    (root / "proc/cpuinfo").write_text(rootfs.cpuinfo(BoardSpec.parse("arm64:linux")))
    (root / "dev/fastrpc-cdsp").touch()
    runtime = runtime_of("onnxruntime-qnn", "QCS6490", linux("2.34"))
    files = [path for each in runtime.libraries for path in each.files(context)]
    headers, within = runtime.engine.headers
    source = [SUPPORT / "qnn_session.c", f"-I{headers.ensure(context) / within}"]
    gcc.cross("aarch64").link([*source, "-ldl", "-o", folder / "session"], context)
    argv = [BUBBLEWRAP.ensure(context), "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    argv += ["--tmpfs", "/sys/devices", "--ro-bind", "/sys/devices/system/cpu", "/sys/devices/system/cpu"]
    argv += ["--bind", folder / "soc0", "/sys/devices/soc0", emulation.QEMU.ensure(context) / "bin/qemu-execve-aarch64"]
    argv += ["-L", root, "-E", f"LD_LIBRARY_PATH={os.pathsep.join({str(path.parent) for path in files})}"]
    argv += ["-cpu", "cortex-a76", folder / "session", next(path for path in files if path.name == plugin.LIBRARY)]
    argv += [models.from_text(folder / "m.onnx", HALF_QUANTIZED), *map(str, kernel_ids)]
    finished = subprocess.run(argv, env={"ORT_DISABLE_TELEMETRY": "1"}, capture_output=True, text=True, check=True)
    return sections(finished.stderr, "kernel id")


def test_the_arm64_libraries_detect_each_kernel_id_and_refuse_the_chips_that_we_say(tmp_path):
    chips = {number: soc for soc in htp.chips() for number in soc.kernel_ids if number not in UNDETECTED}

    def said(log):
        detected = socs.find(re.search(r"Detected Snapdragon SOC (\w+)", log)[1])
        refused = re.search(r"Unsupported SoC model \(SnapdragonModel\): (\d+)", log)
        stub = re.search(r"libQnnHtpV(\d+)Stub\.so", log)
        return detected and detected.qnn_id, refused and int(refused[1]), stub and int(stub[1])

    def wanted(soc):
        if soc.id in sdks.NOT_IN_LINUX_WHEEL:
            return soc.qnn_id, soc.qnn_id, None
        return soc.qnn_id, None, None if soc.id == ASKS_THE_DSP else soc.hexagon

    logs = on_arm64(tmp_path, chips)
    assert {number: said(logs[number]) for number in chips} == {number: wanted(soc) for number, soc in chips.items()}
