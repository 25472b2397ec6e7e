"""Runs a case of the corpus as a user would: one `edgeweb deploy`, with default settings."""

from pathlib import Path
from typing import Any

from benchmarks.verdicts import models
from benchmarks.verdicts.corpus import Correct, Fault
from benchmarks.verdicts.planting import plant
from tests.support.stack import Stack

Job = dict[str, Any]

_SIMULATED_SOC = "SM8650"


def deploy_correct(stack: Stack, case: Correct, *flags: str) -> Job:
    path = models.folder() / f"{case.model}.onnx"
    path = path if case.backend.startswith("onnxruntime") and path.exists() else path.with_suffix(".pt2")
    target = [f"--soc={_SIMULATED_SOC}", "--run-on=simulator"] if case.backend.endswith("qnn") else []
    return _deploy(
        stack, case.model, path, f"--backend={case.backend}", f"--precision={case.precision}", *target, *flags
    )


def deploy_faulty(stack: Stack, case: Fault, scratch: Path) -> Job:
    source = models.folder() / f"{case.model}.onnx"
    path = plant(source, scratch / source.name, case.tensor, case.change, only_when_quantized=not case.precision)
    if not case.precision:
        return _deploy(stack, case.model, path, "--precision=int8")
    deploy_correct(stack, Correct(case.model, "onnxruntime-cpu", "fp32"), f"--download={scratch / 'correct'}")
    return _deploy(
        stack, case.model, path, f"--precision={case.precision}", f"--expected={scratch}/correct/outputs.npz"
    )


def was_judged(job: Job) -> bool:
    """A job that broke before its outputs were compared is not green either, but says nothing about the rules."""
    return bool(job["result"] and job["result"]["accuracy"]["outputs"])


def _deploy(stack: Stack, model: str, path: Path, *flags: str) -> Job:
    samples = [f"--{role}={models.folder()}/{model}.{role}.npz" for role in ("inputs", "calibration")]
    state = {"reader": [f"--state={'next' if path.suffix == '.onnx' else 'output_1'}=state"]}
    state["hidden-reader"] = ["--sequence"]
    return dict(stack.deploy(path, *samples, *state.get(model, []), "--runs=1", "--warmup=0", *flags))
