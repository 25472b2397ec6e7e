"""An engineer's own way to ExecuTorch XNNPACK: export, build, run and compare. It runs in ExecuTorch's toolkit.

Arguments: the .pt2 file, the folders of the runner's core, driver and engine, and the numbers of warm-up and
timed runs. It borrows edgeweb's runner, so that both sides compile and run the same thing.
"""

import subprocess
import sys
from pathlib import Path

import executorch
import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

model, shared, driver, engine, warmup, runs = sys.argv[1:]
program = torch.export.load(model)
image = torch.rand(1, 3, 224, 224)
with torch.no_grad():
    expected = program.module()(image).numpy()
lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch()
Path("model.pte").write_bytes(lowered.buffer)

root = Path(executorch.__path__[0])
includes = [f"-I{shared}", f"-I{root}/include", f"-I{root}/include/executorch/runtime/core/portable_type/c10"]
switches = ["-DC10_USING_CUSTOM_GENERATED_MACROS", "-DET_EVENT_TRACER_ENABLED", "-DEDGEWEB_THREADPOOL"]
parts = ("", "_backend_xnnpack", "_kernels_optimized", "_threadpool", "_etdump")
libraries = [f"-L{root}/lib", f"-Wl,-rpath,{root}/lib,--no-as-needed", *(f"-lexecutorch{part}" for part in parts)]
subprocess.run(["gcc", "-O2", "-c", f"-I{shared}", *Path(shared).glob("*.c"), *Path(driver).glob("*.c")], check=True)
sources = [*Path(engine).glob("*.cpp"), *Path().glob("*.o")]
subprocess.run(["g++", "-std=c++17", "-O2", *includes, *switches, *sources, *libraries, "-o", "runner"], check=True)

settings = {"model": "model.pte", "method": "forward", "stateful": 0, "input": "image", "output": "scores"}
settings |= {"samples": 1, "warmup": warmup, "runs": runs, "seconds": 60, "threads": 1, "profile": 0, "graph": "main"}
Path("manifest.txt").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
Path("inputs.tensors").write_bytes(b"float32 4 1 3 224 224\n" + image.numpy().tobytes())
Path("out").mkdir()
subprocess.run(["./runner", "manifest.txt"], check=True)
found = np.frombuffer(Path("out/outputs.tensors").read_bytes().partition(b"\n")[2], np.float32)
np.testing.assert_allclose(found, expected[0], atol=1e-3)
