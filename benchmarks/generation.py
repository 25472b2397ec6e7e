"""The rates that each runner reports for SmolLM2-135M, against its runtime's own program on the same file."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measuring import Row, succeeded
from tests.support.stack import Stack
from workers.frameworks import toolkits
from workers.frameworks.llamacpp import builds
from workers.host.context import Context
from workers.toolchains import cmake, gcc
from workers.toolkits.base import Toolkit
from workers.toolkits.python import OFFLINE

_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
_TARGETS = {"onnxruntime-cpu": 0.95, "llamacpp-cpu": 0.95, "executorch-xnnpack": 0.9}
_PYTHONS = {"onnxruntime-cpu": toolkits.TRANSFORMERS, "executorch-xnnpack": toolkits.EXECUTORCH_WITH_TRANSFORMERS}
_THREADS = min(2, len(os.sched_getaffinity(0)))
_CONTEXT, _PREFILL, _STEPS, _ROUNDS = 1024, 128, 64, 4
# Only the speed matters here, so few tokens are compared.
_FLAGS = ("--precision=int8", "--scored-tokens=16", "--max-tokens=4", f"--context={_CONTEXT}", f"--runs={_STEPS}")


class _LlamaBench(Toolkit):
    """Built as llama.cpp's own guide says: for this very CPU, and with OpenMP."""

    name = "llama-bench"

    @property
    def needs(self) -> Sequence[Toolkit]:
        return [builds.SOURCE, cmake.TOOLS]

    def pins(self) -> object:
        return [builds.SOURCE.key, Path("/proc/cpuinfo").read_text().partition("flags")[2].partition("\n")[0]]

    def install(self, folder: Path, context: Context) -> None:
        left_out = [f"-DLLAMA_BUILD_{part}=OFF" for part in ("TESTS", "EXAMPLES", "SERVER", "APP")]
        options = ["-DBUILD_SHARED_LIBS=OFF", "-DGGML_NATIVE=ON", "-DLLAMA_OPENSSL=OFF", *left_out]
        project = cmake.Project(self.name, builds.SOURCE.folder / builds.TREE, options, self.name, "Read the log.")
        project.build(gcc.native(needs_cxx=True), folder, context)


def _output_of(*command: object) -> str:
    argv = list(map(str, command))
    return subprocess.run(argv, env=os.environ | OFFLINE, check=True, capture_output=True, text=True).stdout


def _own_rates(backend: str, model: Path) -> list[float]:
    if backend in _PYTHONS:
        script = Path(__file__).with_name("scripts") / "own_generation.py"
        printed = _output_of(_PYTHONS[backend].python, script, backend, model, _THREADS, _CONTEXT, _PREFILL, _STEPS)
        return list(map(float, printed.split()[-2:]))
    program = _LlamaBench().ensure(Context(lambda line: None)) / "build/bin/llama-bench"
    shared = (program, "-m", model / "model.gguf", "-t", _THREADS, "-r", 3, "-o", "json")
    tests = [("-p", _PREFILL, "-n", 0), ("-p", 0, "-n", _STEPS, "-d", _PREFILL)]
    return [max(json.loads(_output_of(*shared, *test))[0]["samples_ts"]) for test in tests]


def rows_for(stack: Stack, backend: str) -> Iterator[Row]:
    folder, ours, theirs = stack.folder / backend, [], []
    for turn in range(_ROUNDS):
        flags = [f"--backend={backend}", f"--threads={_THREADS}", *([] if turn else [f"--download={folder}"])]
        metrics = succeeded(stack.deploy(_MODEL, *_FLAGS, *flags))["result"]["metrics"]
        ours.append([metrics[f"{phase}_tokens_per_second"]["value"] for phase in ("prefill", "decode")])
        theirs.append(_own_rates(backend, folder))
    for index, phase in enumerate(("Prefill", "Decode")):
        # Other load on the machine can only add time, so each side's best round is its most accurate.
        baseline, own = (max(rates[index] for rates in side) for side in (theirs, ours))
        cells = f"{baseline:.0f} tokens/s", f"{own:.0f} tokens/s", f"{own / baseline:.2f}×", f"≥ {_TARGETS[backend]}×"
        yield Row(f"{phase} rate, {backend}", *cells, own >= baseline * _TARGETS[backend])


def measure() -> Iterator[Row]:
    with Stack() as stack:
        for backend in _TARGETS:
            yield from rows_for(stack, backend)
