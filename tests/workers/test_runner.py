"""The runners' C code, under the strictest compiler settings and the sanitizers."""

import dataclasses
import io
import platform
import subprocess
import tarfile

import pytest

from tests.deployments.support import BRIEFLY, artifact, passed
from workers.backends import protocol
from workers.backends.registry import BACKENDS
from workers.host.context import Context
from workers.host.output import Finished
from workers.toolchains import gcc

STRICT = ("-Werror", "-Wshadow", "-Wconversion", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


@dataclasses.dataclass(frozen=True)
class StrictCompiler(gcc.Compiler):
    def run(self, arguments, context):
        super().run([*STRICT, *arguments], context)


@pytest.fixture(scope="module", params=BACKENDS)
def bundle(request, stack, cnn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runner")
    job = passed(stack.deploy(cnn, f"--backend={request.param}", "--samples=3", *BRIEFLY))
    with tarfile.open(fileobj=io.BytesIO(artifact(stack, job, "bundle.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    compiler = StrictCompiler(**vars(gcc.native_compiler(Context())))
    runtime = BACKENDS[request.param].runtime(platform.machine())
    runtime.compile_runner(folder / "bundle" / protocol.PROGRAM, compiler, Context(print))
    return folder / "bundle"


def replay(bundle):
    # A sanitizer of an older compiler cannot start under a newer kernel's address randomization.
    command = ["setarch", "--addr-no-randomize", bundle / "replay.sh"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_whole_run_has_no_warning_leak_or_undefined_behaviour(bundle):
    finished = replay(bundle)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert len(protocol.Report.model_validate_json((bundle / "out/report.json").read_bytes()).samples_ms) == 2


@pytest.mark.parametrize(
    ("pattern", "finding"),
    [
        ("inputs.tensors", "runner-file-error"),
        ("manifest.txt", "runner-file-error"),
        ("model/*", "model-not-loaded"),
        ("lib/*", "runtime-not-loaded"),
    ],
)
def test_a_damaged_file_ends_with_its_own_status_and_a_reason(bundle, pattern, finding):
    path = next(bundle.glob(pattern))
    whole = path.read_bytes()
    path.write_bytes(whole[:40])
    try:
        finished = replay(bundle)
    finally:
        path.write_bytes(whole)
    [explained] = protocol.explain(Finished(finished.returncode, finished.stderr.splitlines()), 1).findings
    assert explained.id == finding
    assert explained.evidence[-1].startswith("error: ")
