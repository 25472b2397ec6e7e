"""The checks before a push, which compare real binaries with what a device reports."""

import random

import pytest

from edgeweb.common import socs
from edgeweb.protocol.devices import Platform
from tests.support.vendors.supplies import dsp_library, library
from tests.workers.backends.support import ANDROID, linux, runtime_of
from workers.backends.qualcomm import sdks
from workers.host.context import Context
from workers.preflight import checks, elf, linking, survey
from workers.preflight.contents import Bundle
from workers.preflight.needs import ContextBinary, Dsp, Gpu, Needs, Registry
from workers.preflight.results import CheckInput
from workers.toolchains import gcc, glibc

SYSTEM = "libc.so.6 libm.so.6 libdl.so.2 librt.so.1 libpthread.so.0 libstdc++.so.6 libgcc_s.so.1 ld-linux-aarch64.so.1"
HEALTHY = {
    "page_size": "4096",
    "MemTotal": "4000000 kB",
    "MemAvailable": "2000000 kB",
    "found": f"{SYSTEM} libatomic.so.1 libcdsprpc.so libc++.so.1 libc++abi.so.1",
    "folder": "writable executable",
    "devices": "listed",
    "fastrpc": "/dev/fastrpc-cdsp",
    "fastrpc_readable": "/dev/fastrpc-cdsp",
    "finished": "yes",
}
PATHS = {"LD_LIBRARY_PATH": "./lib", "ADSP_LIBRARY_PATH": "./lib;/dsp"}
STUB, SKEL = "lib/libQnnHtpV75Stub.so", "lib/libQnnHtpV75Skel.so"


def verdicts(files, platform=None, *, soc="SM8650", needs=None, paths=PATHS, space=(0, 1), **said):
    facts = {name: value for name, value in (HEALTHY | said).items() if value is not None}
    bundle = Bundle(files, ["runner"], paths, needs or Needs())
    return dict(
        checks.make(
            CheckInput(bundle, platform or linux("2.36", "3.4.30"), socs.find(soc), survey.Survey(facts), *space)
        )
    )


def ids(*arguments, **options):
    return [finding.id for verdict in verdicts(*arguments, **options).values() for finding in verdict.findings]


def status(name, *arguments, **options):
    return verdicts(*arguments, **options)[name].status


@pytest.fixture(scope="module")
def runtime():
    [libraries] = runtime_of("onnxruntime-cpu", "arm64", linux("2.28")).libraries
    return {f"lib/{path.name}": path for path in libraries.files(Context())}


def qnn_files(hexagon):
    return {
        f"lib/{it.name}": it for it in sdks.require("wheel").device_libraries(linux("2.36"), hexagon).files(Context())
    }


@pytest.fixture
def on_npu(tmp_path):
    """Qualcomm's own libraries for a v75, with the start of a context binary."""

    def arguments(swaps=None, *, sdk=sdks.WHEEL_QNN, chip="SM8650", fp16=False, **options):
        (binary := tmp_path / f"{sdk}.bin").write_bytes(f"\0v{sdk}.260810104044\0".encode())
        files = {name: path for name, path in (qnn_files(75) | {"model.bin": binary} | (swaps or {})).items() if path}
        dsp = Dsp(files=["*Skel.so"], stub=STUB.removeprefix("lib/"), skel=SKEL.removeprefix("lib/"))
        return {
            "files": files,
            "needs": Needs(dsp=dsp, context=ContextBinary(file="model.bin", chip=chip, fp16=fp16)),
            **options,
        }

    return arguments


def test_a_valid_bundle_passes_every_check(runtime, on_npu):
    assert {verdict.status for verdict in verdicts(runtime, linux("2.28")).values()} == {"passed"}
    found = verdicts(**on_npu())
    assert {verdict.status for verdict in found.values()} == {"passed"}
    assert {"skel-not-found", "qnn-mixed-sdks"} <= {id for verdict in found.values() for id in verdict.rules_out}


@pytest.mark.parametrize(
    ("platform", "lacking"),
    [(linux("2.17"), "glibc"), (linux("2.9"), "glibc"), (linux("2.36", None), "GLIBCXX"), (ANDROID, "glibc")],
)
def test_what_a_system_lacks_is_named_and_the_carried_libraries_supply_it(runtime, platform, lacking, tmp_path):
    assert lacking in linking.libc_shortfall(runtime, platform)
    assert ids(runtime, platform)[0] == ("libc-too-old" if lacking == "glibc" else "libstdcxx-too-old")
    glibc.copy_runtime("aarch64", tmp_path, Context())
    assert ids(runtime | {f"lib/{path.name}": path for path in tmp_path.iterdir()}, platform, found="") == []


def test_a_64_bit_kernel_without_a_64_bit_loader_is_told_how_to_get_one(tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    gcc.cross("aarch64").link([tmp_path / "main.c", "-o", tmp_path / "runner"], Context())
    narrow = linux(None).model_copy(update={"libc": "unknown"})
    [finding] = verdicts({"runner": tmp_path / "runner"}, narrow, soc="BCM2712", found="")["C library"].findings
    assert "install Raspberry Pi OS (64-bit)" in finding.fix


def test_all_problems_are_reported_at_once(runtime, tmp_path):
    (tmp_path / "cut.so").write_bytes(library(tmp_path / "whole.so").read_bytes()[:700])
    files = runtime | {"lib/cut.so": tmp_path / "cut.so", "lib/dsp.so": qnn_files(75)[SKEL]}
    said = {"found": SYSTEM.replace("libm.so.6", ""), "folder": "writable"}
    assert ids(files, linux("2.17"), space=(10, 9), needs=Needs(memory_bytes=10**10), **said) == [
        *("wrong-elf-class", "library-truncated", "libc-too-old", "library-missing"),
        *("noexec-mount", "device-full", "device-out-of-memory"),
    ]


def test_what_a_device_does_not_say_is_not_checked_and_blocks_nothing(on_npu):
    unknown = Platform(os="linux", abi="aarch64", libc="unknown")
    found = verdicts(**on_npu(), platform=unknown, soc="", space=(1, None), **dict.fromkeys(HEALTHY))
    assert {name for name, verdict in found.items() if verdict.status != "not_checked"} == {"Architecture", "QNN SDK"}
    assert status("Libraries", **on_npu(found=f"{SYSTEM} libatomic.so.1", hidden="libcdsprpc.so")) == "not_checked"


def test_a_library_is_found_by_its_own_name_or_its_users_search_path_and_a_spare_one_needs_nothing(tmp_path):
    used = library(tmp_path / "used.so", "", "-Wl,-soname=libused.so.1")
    user = library(tmp_path / "user.so", "", "-Wl,--no-as-needed,-rpath=$ORIGIN/more", used)
    assert ids({"lib/user.so": user}) == ["library-missing"]
    assert ids({"lib/user.so": user, "lib/libused.so": used}) == []
    assert ids({"lib/user.so": user, "lib/more/libused.so.1": library(tmp_path / "nameless.so")}) == []
    assert ids({"lib/user.so": user}, needs=Needs(optional=["*/user.so"])) == []


def test_an_android_library_beside_a_glibc_runner(runtime, tmp_path):
    note = (
        r'__asm__(".section .note.android.ident,\"a\",@note\n.balign 4\n.long 8, 4, 1\n.asciz \"Android\"\n.long 28");'
    )
    files = {"runner": runtime["lib/libonnxruntime.so"], "lib/vendor.so": library(tmp_path / "vendor.so", note)}
    assert ids(files) == ["wrong-libc"]


@pytest.mark.parametrize(
    ("aligned", "said", "expected"),
    [
        (4096, {"page_size": "16384"}, "failed"),
        (4096, {"page_size": "", "page_kb": "KernelPageSize: 16 kB"}, "failed"),
        (4096, {"page_size": "16384", "small_pages_allowed": "true"}, "doubtful"),
        (16384, {"page_size": "16384"}, "passed"),
        (4096, {}, "passed"),
    ],
)
def test_a_librarys_alignment_is_checked_against_the_page_size(aligned, said, expected, tmp_path):
    files = {"lib/a.so": library(tmp_path / "a.so", "int data = 1;", f"-Wl,-z,max-page-size={aligned}")}
    assert status("Page size", files, ANDROID, **said) == expected


def test_a_registered_name_must_be_whole_and_in_the_runtime_itself(tmp_path):
    needs = Needs(registries=[Registry(id="gone", framework="F", what="loader", names={"gpu": "load.gpu"}, fix=".")])
    has, near = (library(tmp_path / f"{it}.so", f'const char *name = "load.{it}";') for it in ("gpu", "gpu2"))
    assert ids({"lib/a.so": has}, needs=needs) == []
    assert ids({"lib/a.so": near, "model/model.so": has}, needs=needs) == ["gone"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"swaps": {SKEL: None}}, ["skel-not-found"]),
        ({"swaps": {STUB: None}}, ["stub-not-found"]),
        ({"paths": PATHS | {"ADSP_LIBRARY_PATH": "./lib:/dsp"}}, ["skel-not-found"]),
        ({"soc": "SM8750"}, ["skel-wrong-version"]),
        ({"found": f"{SYSTEM} libatomic.so.1"}, ["fastrpc-library-missing"]),
        ({"fastrpc": "", "fastrpc_readable": ""}, ["fastrpc-device-missing"]),
        ({"fastrpc": "/dev/fastrpc-adsp", "fastrpc_readable": "/dev/fastrpc-adsp"}, ["fastrpc-device-missing"]),
        ({"fastrpc_readable": ""}, ["fastrpc-permission-denied"]),
        ({"sdk": "2.51.0"}, ["context-newer-sdk"]),
        ({"sdk": "2.37.0"}, []),
        ({"chip": "SM8750"}, ["context-wrong-chip"]),
        ({"chip": "SM8550"}, []),
        (
            {"chip": "SM8550", "soc": "SM7675", "fp16": True},
            ["skel-wrong-version", "npu-no-fp16", "context-vtcm-too-large"],
        ),
    ],
    ids=str,
)
def test_qnn_files_are_checked_against_the_devices_npu(on_npu, arguments, expected):
    assert ids(**on_npu(**arguments)) == expected


def test_a_skel_is_known_by_its_content_and_not_by_its_name(on_npu, tmp_path):
    assert ids(**on_npu({SKEL: qnn_files(73)["lib/libQnnHtpV73Skel.so"]})) == ["skel-wrong-version"]
    assert ids(**on_npu({SKEL: library(tmp_path / "arm.so")})) == ["wrong-architecture"]
    older = library(tmp_path / "stub.so", 'const char *build = "v2.28.2.241116104011_103376";')
    assert ids(**on_npu({STUB: older, SKEL: dsp_library(tmp_path / "skel.so", 75)})) == ["qnn-mixed-sdks"]


def test_a_skel_that_only_the_device_has_is_doubtful_and_no_failure(on_npu):
    found = f"{HEALTHY['found']} libQnnHtpV75Skel.so"
    assert status("Stub and skel", **on_npu({SKEL: None}, found=found)) == "doubtful"


@pytest.mark.parametrize(
    ("feature", "report", "expected"),
    [
        ("shaderFloat16", '"shaderFloat16": 1, "shaderInt8": 0', "passed"),
        ("shaderFloat16", '"shaderFloat16" : 0.0, "shaderInt8" : 1', "failed"),
        ("shaderFloat16", "shaderFloat16   = false shaderFloat16   = true", "passed"),
        ("storageBuffer16BitAccess", "uniformAndStorageBuffer16BitAccess = false", "not_checked"),
        ("cl_khr_fp16", "[P/0] CL_DEVICE_EXTENSIONS cl_khr_fp64 cl_khr_3d_image_writes", "failed"),
        ("cl_khr_fp16", "[P/0] CL_DEVICE_EXTENSIONS cl_khr_fp16", "passed"),
        ("CL_DEVICE_IMAGE_SUPPORT", "[P/0] CL_DEVICE_IMAGE_SUPPORT   CL_FALSE", "failed"),
        ("cl_khr_fp16", "", "not_checked"),
    ],
)
def test_required_gpu_features_are_checked_against_the_device(feature, report, expected):
    assert status("GPU features", {}, needs=Needs(gpu=Gpu(api="Vulkan", features=[feature])), gpu=report) == expected


def test_no_damage_to_a_library_breaks_the_check(tmp_path):
    whole, chance = (
        library(tmp_path / "whole.so", "", "-Wl,-soname=a,-z,max-page-size=4096").read_bytes(),
        random.Random(6),
    )
    damaged = 0
    for number in range(300):
        content = bytearray(whole[: chance.choice([None, chance.randrange(len(whole))])])
        for _ in range(chance.randrange(8) if content else 0):
            content[chance.randrange(min(len(content), chance.choice([600, 10**6])))] = chance.randrange(256)
        (path := tmp_path / f"{number}.so").write_bytes(content)
        damaged += "library-truncated" in ids({"lib/a.so": path})
    assert 50 < damaged < 300
    assert elf.read(tmp_path / "whole.so").soname == "a"


def test_what_a_runtime_can_do_without_is_only_doubtful():
    gpu = Gpu(api="Vulkan", features=["shaderFloat16"], without_features="it computes in fp32")
    assert status("GPU features", {}, needs=Needs(gpu=gpu), gpu="shaderFloat16 = false") == "doubtful"
