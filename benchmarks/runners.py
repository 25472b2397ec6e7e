"""The latency that each CPU runner reports for ResNet-18, against its runtime's own Python API on the same file."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Row, pretrained_models, shown, succeeded
from tests.support.stack import Stack
from workers.frameworks import toolkits
from workers.toolkits.python import OFFLINE

_TOOLKITS = {
    "onnxruntime-cpu": toolkits.ONNX,
    "litert-cpu": toolkits.LITERT,
    "executorch-xnnpack": toolkits.EXECUTORCH,
    "tvm-cpu": toolkits.TVM,
}
_COUNTS = {"threads": 1, "warmup": 5, "runs": 40}
_ROUNDS = 5


def _by_its_own_api(backend: str, folder: Path) -> float:
    script = Path(__file__).with_name("scripts") / "own_api.py"
    command = [_TOOLKITS[backend].python, script, backend, folder, *map(str, _COUNTS.values())]
    return float(subprocess.run(command, env=os.environ | OFFLINE, check=True, capture_output=True).stdout.split()[-1])


def measure() -> Iterator[Row]:
    model = pretrained_models() / "resnet18.pt2"
    with Stack() as stack:
        for backend in _TOOLKITS:
            folder, ours, theirs = stack.folder / backend, [], []
            flags = [f"--backend={backend}", f"--download={folder}", *(f"--{key}={it}" for key, it in _COUNTS.items())]
            for _ in range(_ROUNDS):
                ours.append(succeeded(stack.deploy(model, *flags))["result"]["latency_ms"]["p50"] / 1000)
                theirs.append(_by_its_own_api(backend, folder))
            # Other load on the machine can only add time, so each side's best round is its most accurate.
            change = min(ours) / min(theirs) - 1
            cells = shown(min(theirs)), shown(min(ours)), f"{change:+.1%}", "within 5%"
            yield Row(f"Reported latency, {backend}", *cells, abs(change) <= 0.05)
