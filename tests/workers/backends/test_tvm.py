"""What TVM's backends make of the administrator's own TVM, and those of their parts that need no TVM."""

import dataclasses
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.vendors import supplies
from tests.workers.backends.support import ANDROID, destination, linux, runtime_of
from workers.backends import readiness, registry
from workers.backends.tvm import installs, own
from workers.backends.tvm.vulkan import backend as vulkan
from workers.backends.tvm.vulkan import glsl
from workers.cache.entries import remove_tree
from workers.exchange.tuning import Record, Records
from workers.host.context import Context
from workers.host.supplies import NotReady
from workers.toolchains import cmake
from workers.toolchains.source_builds import SourceBuild

# It has every target and tag, as the real one does, and registers only what it is told to.
FAKE_TVM = "from unittest.mock import MagicMock\nir = tirx = MagicMock()\n"
FAKE_FFI = "from unittest.mock import MagicMock\nregistry = MagicMock(list_global_func_names=lambda: {names})\n"
KERNEL = """@group(0) @binding(0) var<storage, read> a__b : array<i32>;
@compute @workgroup_size(4, 1, 1)
fn k() {{
  let in : i32 = {expression};
}}"""


@pytest.fixture
def own_tvm(supplied, monkeypatch, tmp_path):
    def install(*names):
        supplies.wheel(
            tmp_path, "apache_tvm", "0.27.1", {"tvm.py": FAKE_TVM, "tvm_ffi.py": FAKE_FFI.format(names=names)}
        )
        monkeypatch.setenv("EDGEWEB_TVM_WHEELS", str(tmp_path))

    supplies.write(tmp_path / "tree/src/runtime/vm/vm.cc")
    monkeypatch.setenv("EDGEWEB_TVM_SOURCE", str(tmp_path / "tree"))
    yield install
    remove_tree(installs.supplied().folder)


def is_native(platform=ANDROID):
    """Also checks that the runtime is of the same kind as the model."""
    native = registry.require("tvm-vulkan").exporter(destination("tvm-vulkan", "SM8650", platform)).options["native"]
    assert (runtime_of("tvm-vulkan", "SM8650", platform).engine.plugin is None) == native
    return native


def build_of(runtime):
    return next(toolkit for toolkit in runtime.toolkits if isinstance(toolkit, SourceBuild))


@pytest.fixture
def configure(tmp_path):
    """Runs a build's own configure command on the CMake files that TVM's wheels have, and returns what they found."""

    def run(build):
        [packages] = installs.STOCK.ensure(Context()).glob("lib/python3.*/site-packages")
        work = Path(tempfile.mkdtemp(dir=tmp_path))
        shutil.copytree(supplies.SOURCES / "tvm", work / "tvm")
        (work / "tvm/cmake").symlink_to(packages / "tvm/cmake")
        ffi = shutil.copytree(packages / "tvm_ffi", work / "tvm/ffi", ignore=shutil.ignore_patterns("*.so", "*.py*"))
        (ffi / "cmake").symlink_to("share/cmake/tvm_ffi")
        [[_, *arguments], _] = dataclasses.replace(build.project, source=work / "tvm").steps(build.toolchain, work)
        tools = cmake.TOOLS.ensure(Context()) / "bin"
        subprocess.run([tools / "cmake", *arguments], env={"PATH": f"{tools}:{os.defpath}"}, check=True)
        return {path.stem: path.read_text() for path in work.glob("build/*.found")}

    return run


@pytest.fixture
def clml_sdk(own_tvm, monkeypatch, tmp_path):
    own_tvm("relax.ext.openclml")
    monkeypatch.setenv("EDGEWEB_CLML_SDK", str(tmp_path / "clml"))
    return tmp_path / "clml"


def test_a_tvm_that_registers_nothing_more_changes_nothing(own_tvm):
    own_tvm("target.build.llvm")
    assert not is_native()
    assert (
        "EDGEWEB_TVM_WHEELS has no OpenCL ML"
        in readiness.describe_with_readiness(registry.require("tvm-clml")).export.missing
    )


def test_tvms_own_vulkan_is_used_only_if_the_runtime_really_has_its_loader(own_tvm, monkeypatch, tmp_path):
    own_tvm("target.build.vulkan")
    assert (is_native(ANDROID), is_native(linux("2.35"))) == (False, False)
    for name, text in {"runtime": "", "ffi": "", "runtime_vulkan": "load_from_bytes.vulkan"}.items():
        supplies.library(tmp_path / f"built/libtvm_{name}.so", f'const char *text = "{text}";')
    monkeypatch.setenv("EDGEWEB_TVM_PREBUILT_ANDROID", str(tmp_path / "built"))
    assert is_native(ANDROID)


def test_tvms_real_cmake_files_leave_vulkan_out_for_android_without_an_error(own_tvm, configure):
    """If this fails after an upgrade, TVM's own backend can be built for Android from source."""
    own_tvm("target.build.vulkan")
    assert configure(own._source_build(vulkan._NATIVE, ANDROID)) == {}


@pytest.mark.large
def test_tvms_own_vulkan_is_built_for_linux_if_the_sysroot_has_what_the_real_cmake_files_need(
    own_tvm, configure, monkeypatch, tmp_path
):
    own_tvm("target.build.vulkan")
    monkeypatch.delenv("EDGEWEB_TVM_PREBUILT_LINUX")
    board, sysroot = linux("2.28"), tmp_path / "oe/sysroots/aarch64-oe-linux"
    supplies.openembedded_sdk(tmp_path / "oe")
    monkeypatch.setenv("EDGEWEB_OE_SDK", str(tmp_path / "oe"))
    assert not is_native(board)
    with pytest.raises(subprocess.CalledProcessError):
        configure(own._source_build(vulkan._NATIVE, board))

    real = sysroot.resolve()
    sysroot.unlink()
    shutil.copytree(real, sysroot, symlinks=True, ignore=shutil.ignore_patterns("locale", "share", "gconv"))
    library = supplies.library(sysroot / "usr/lib/libvulkan.so")
    for name in (
        "vulkan/vulkan.h",
        "spirv-tools/libspirv.h",
        "spirv/unified1/spirv.hpp",
        "spirv/unified1/GLSL.std.450.h",
    ):
        supplies.write(sysroot / "usr/include" / name)
    assert is_native(board)
    build = build_of(runtime_of("tvm-vulkan", "SM8650", board))
    assert Path(configure(build)["vulkan"]).samefile(library)
    assert list(build.proofs.values()) == ["load_from_bytes.vulkan"]


def test_opencl_ml_needs_the_sdk_as_well(own_tvm):
    own_tvm("relax.ext.openclml")
    assert readiness.describe_with_readiness(registry.require("tvm-clml")).export.ready
    with pytest.raises(NotReady, match="no OpenCL ML SDK"):
        runtime_of("tvm-clml", "SM8650", ANDROID)


@pytest.mark.parametrize(("headers", "lacking"), [("inc/CL", "neither CL/cl_qcom"), ("CL", "no lib64/libOpenCL.so")])
def test_an_opencl_ml_sdk_that_tvms_build_could_not_use_is_refused(clml_sdk, headers, lacking):
    supplies.write(clml_sdk / headers / "cl_qcom_ml_ops.h")
    with pytest.raises(NotReady, match=lacking):
        runtime_of("tvm-clml", "SM8650", ANDROID)


@pytest.mark.parametrize("headers", ["", pytest.param("include", marks=pytest.mark.large)])
def test_tvms_real_cmake_files_find_the_opencl_ml_sdks_64_bit_library(clml_sdk, configure, headers):
    supplies.write(clml_sdk / headers / "CL/cl_qcom_ml_ops.h")
    supplies.write(clml_sdk / "lib/libOpenCL.so", "for 32 bits")
    library = supplies.library(clml_sdk / "lib64/libOpenCL.so")
    runtime = runtime_of("tvm-clml", "SM8650", ANDROID)
    assert configure(build_of(runtime)) == {"opencl": str(library)}
    assert f"-DUSE_CLML={clml_sdk / headers}" in build_of(runtime).project.options
    assert ("library", "lib/libtvm_runtime_opencl.so") in runtime.settings


expressions = st.recursive(
    st.integers(1, 99).map(lambda number: f"{number}i"),
    lambda inner: st.tuples(inner, st.sampled_from("+*%"), inner).map(lambda parts: f"({' '.join(parts)})"),
    max_leaves=8,
)


@given(expressions)
def test_a_translated_expression_keeps_its_value_and_has_no_remainder_operator(expression):
    shader = glsl.translate(KERNEL.format(expression=expression))
    translated = shader.source.rpartition("int v1 = ")[2].partition(";")[0]
    assert ("%" in translated, "a__b" in shader.source, shader.group) == (False, False, (4, 1, 1))
    try:
        wanted = eval(expression.replace("i", ""))
    except ZeroDivisionError:
        return
    assert eval(translated, {"rem": lambda a, b: a % b}) == wanted


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 3), st.none() | st.floats(0.1, 2))))
def test_the_best_record_is_the_fastest_of_each_trials_latest(trials):
    records = Records()
    for kernel, rows, ratio in trials:
        records.add([Record(kernel=kernel, name="k", knobs={"rows": rows}, ratio=ratio)])
    latest = {(kernel, rows): ratio for kernel, rows, ratio in trials}
    for kernel in "ab":
        gains = [ratio for (own, _), ratio in latest.items() if own == kernel and ratio and ratio < 0.97]
        assert (kernel in records.best() and records.best()[kernel].ratio) == (bool(gains) and min(gains))


def test_a_record_of_a_tile_that_is_no_longer_tried_gives_way_to_the_next_best():
    records = Records(records=[Record(kernel="a", name="k", knobs={"rows": n}, ratio=1 / n) for n in (2, 4, 14)])
    assert records.among({"a": [{"rows": 2}, {"rows": 4}]}).best()["a"].knobs == {"rows": 4}
    assert not records.among({"b": [{"rows": 14}]}).best()
