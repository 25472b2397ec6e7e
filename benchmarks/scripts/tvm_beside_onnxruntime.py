"""Prints a model's median latency in seconds on ONNX Runtime and on tvm-cpu. It runs in TVM's toolkit.

Arguments: a folder with the artifacts of a job on onnxruntime-cpu, the CPU to compile for, and the built hide_avx.c.
ONNX Runtime's latency is 0 if it cannot be limited to that CPU's instructions.
"""

import ctypes
import platform
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tvm

ROUNDS, RUNS = 10, 10
folder, cpu, library = Path(sys.argv[1]), *sys.argv[2:]
inputs = dict(np.load(folder / "inputs.npz"))


def hide_wider_instructions() -> bool:
    """Call it after TVM has set its own handler of faults, and before ONNX Runtime has looked at the CPU."""
    hide = ctypes.CDLL(library).hide_avx
    hide.restype = ctypes.c_bool
    return bool(hide(cpu == "x86-64-v2"))


def on_onnxruntime() -> Callable[[], np.ndarray]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    return lambda: session.run(None, inputs)[0]


def on_tvm() -> Callable[[], np.ndarray]:
    from edgeweb.modelfiles.signatures import Signature, TensorSpec
    from workers.backends.tvm.compiler import importing
    from workers.backends.tvm.cpu.exporter import CpuGenerator
    from workers.exchange.messages import ExportRequest, Model

    specs = [TensorSpec(name=name, dtype=array.dtype.name, shape=list(array.shape)) for name, array in inputs.items()]
    request = ExportRequest(
        model=Model(format="onnx", folder=folder, main="model.onnx"),
        signature=Signature(inputs=specs, outputs=[]),
        target_precision=None,
        calibration=None,
        options={"triple": f"{platform.machine()}-linux-gnu", "cpu": cpu},
    )
    generator = CpuGenerator(request.options)
    compiled = generator.compiled(generator.scheduled(generator.fused(importing.imported(request)), {}))
    main, tensors = (
        tvm.relax.VirtualMachine(compiled, tvm.cpu())["main"],
        list(map(tvm.runtime.tensor, inputs.values())),
    )
    return lambda: main(*tensors).numpy()


def median_of(run: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        started = time.thread_time()
        run()
        times.append(time.thread_time() - started)
    return statistics.median(times)


is_fair = cpu == "native" or hide_wider_instructions()
theirs, ours = on_onnxruntime(), on_tvm()
np.testing.assert_allclose(ours(), theirs(), atol=1e-3)
# They take turns. Other load on the machine can only add time, so each side's best round is its most accurate.
baseline, latency = map(min, zip(*((median_of(theirs), median_of(ours)) for _ in range(ROUNDS)), strict=True))
print(baseline if is_fair else 0, latency)
