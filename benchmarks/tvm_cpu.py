"""Compares tvm-cpu's default schedule with ONNX Runtime, on one thread: `.venv/bin/python -m benchmarks.tvm_cpu`."""

import os
import platform
import sys

from benchmarks.measuring import pretrained_models, succeeded
from tests.support.stack import Stack

_MOST_TIMES_SLOWER = 2
_MODELS = {
    "ResNet-18": ["resnet18.pt2"],
    "MiniLM, 32 tokens": ["minilm.onnx", "--shape=input_ids=1x32"],
}


def main() -> int:
    models = pretrained_models()
    with Stack() as stack:
        print(
            f"{platform.machine()}, {os.cpu_count()} cores\n| Model | ONNX Runtime | TVM | Ratio |\n|---|---|---|---|"
        )
        ratios = []
        for title, (name, *flags) in _MODELS.items():
            jobs = [
                stack.deploy(models / name, f"--backend={backend}", "--threads=1", "--runs=100", *flags)
                for backend in ("onnxruntime-cpu", "tvm-cpu")
            ]
            baseline, ours = (succeeded(job)["result"]["latency_ms"]["p50"] for job in jobs)
            ratios.append(ours / baseline)
            print(f"| {title} | {baseline:.1f} ms | {ours:.1f} ms | {ratios[-1]:.2f} |")
    return int(max(ratios) > _MOST_TIMES_SLOWER)


if __name__ == "__main__":
    sys.exit(main())
