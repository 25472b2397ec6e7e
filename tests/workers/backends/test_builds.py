"""Real builds, by the cross compiler and CMake."""

import dataclasses
import subprocess
from pathlib import Path

import pytest

from edgeweb.common.units import version_key
from edgeweb.modelfiles.signatures import Signature
from tests.support.vendors.supplies import write
from tests.workers.backends.support import linux, runtime_of
from tests.workers.support import fails_with
from workers.backends.base import export_program
from workers.cache.entries import remove_tree
from workers.exchange.messages import ExportRequest, Model
from workers.frameworks import toolkits
from workers.host.context import Context
from workers.preflight import elf, linking
from workers.toolchains import cmake, gcc
from workers.toolchains.source_builds import SourceBuild
from workers.toolkits import pip_locks
from workers.workloads.inference.workload import WORKLOAD

PROJECT = """cmake_minimum_required(VERSION 3.29)
project(thing C)
file(WRITE ${CMAKE_SOURCE_DIR}/litter "")
add_library(thing SHARED thing.c)
"""


@pytest.mark.parametrize("backend", ["executorch-xnnpack", "onnxruntime-cpu"])
def test_a_runner_for_a_gcc_9_3_board_needs_nothing_newer_than_the_board_has(backend, tmp_path):
    board = linux("2.31", "3.4.28")
    runtime = runtime_of(backend, "SA8295", board)
    runtime.engine.build(tmp_path, WORKLOAD.driver, runtime.toolchain, Context(print))
    assert () < version_key(elf.read(tmp_path / "runner").needs["GLIBC"]) <= (2, 31)
    files = [tmp_path / "runner", *(path for each in runtime.libraries for path in each.files(Context()))]
    assert linking.libc_shortfall({path.name: path for path in files}, board) is None


@pytest.fixture
def tree(tmp_path):
    write(tmp_path / "CMakeLists.txt", PROJECT)
    write(tmp_path / "thing.c", 'const char *feature = "first";')
    return tmp_path


@pytest.fixture
def build_of(tree):
    made = []

    def build(*options, **more):
        project = cmake.Project("the thing", Path(), options, "thing", "Mend it.")
        where = {"name": "test-thing", "tree": tree, "copy_name": "thing", "products": {"build/libthing.so": "lib.so"}}
        made.append(SourceBuild(**where, project=project, toolchain=gcc.cross("aarch64"), **more))
        return made[-1]

    yield build
    for each in made:
        remove_tree(each.folder)


def test_a_tree_is_built_once_with_its_log_streamed_and_is_left_as_it_was(tree, build_of):
    lines = []
    assert elf.read(build_of().ensure(Context(lines.append)) / "lib.so").abi == "aarch64"
    assert any("Linking C shared library" in line for line in lines)
    assert sorted(path.name for path in tree.iterdir()) == ["CMakeLists.txt", "thing.c"]
    build_of().ensure(Context(lambda line: pytest.fail(f"It was built again: {line}")))


def test_each_revision_toolchain_and_option_is_a_build_of_its_own(tree, build_of):
    def git(*arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", "-C", tree, *identity, *arguments], check=True, capture_output=True)

    keys = [build_of().key, build_of("-DA=1").key, dataclasses.replace(build_of(), toolchain=gcc.native()).key]
    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    keys.append(build_of().key)
    (tree / "thing.c").touch()
    assert build_of().key == keys[-1]
    for name in ("thing.c", "new.c"):
        write(tree / name, "int changed;")
        keys.append(build_of().key)
    assert len(set(keys)) == len(keys)


def test_a_failed_build_gives_its_first_error_and_keeps_nothing(tree, build_of):
    write(tree / "thing.c", "int broken = undeclared;")
    with fails_with("build-failed") as raised:
        build_of().ensure(Context())
    assert "undeclared" in raised.value.findings[0].evidence[0]
    assert not build_of().folder.exists()


def test_a_build_that_quietly_left_a_feature_out_fails(build_of):
    with fails_with("build-failed") as raised:
        build_of(proofs={"build/libthing.so": "the second feature"}).ensure(Context())
    assert "lacks the second feature" in raised.value.findings[0].cause


@pytest.mark.large
def test_a_program_runs_in_the_sandbox_on_python_3_10(tmp_path):
    """Without PyTorch, whose build for that Python not every index has."""
    whole = toolkits.EXECUTORCH_ON_PYTHON_3_10
    pins = tuple(pin for pin in pip_locks.read(whole.requirements[0]) if not pin.startswith("torch"))
    toolkit = dataclasses.replace(
        whole, requirements=(), packages=pins, self_test="import sys; assert sys.version < '3.11'"
    )
    model = Model(format="pte", folder=write(tmp_path / "upload/m.pte", "bytes").parent, main="m.pte")
    signature, options = Signature(inputs=[], outputs=[]), {"delegate": "NeuropilotBackend"}
    order = ExportRequest(model=model, signature=signature, target_precision=None, calibration=None, options=options)
    (folder := tmp_path / "out").mkdir()
    export_program("workers.backends.executorch.precompiled:export", "ExecuTorch", toolkit).run(
        order, folder, Context(print)
    )
    assert (folder / "model/model.pte").read_text() == "bytes"


def test_a_compilers_complaint_is_the_evidence(tmp_path):
    (tmp_path / "bad.c").write_text("int main(void) { return undeclared; }")
    with fails_with("compile-failed") as raised:
        gcc.native().link([tmp_path / "bad.c", "-o", tmp_path / "bad"], Context())
    assert "undeclared" in "".join(raised.value.findings[0].evidence)
