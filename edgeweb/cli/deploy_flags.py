"""The flags of the commands that start jobs."""

import argparse
from pathlib import Path
from typing import Any

_SOC = "a part number such as SM8650, or host, or arm64"
_PRECISION: dict[str, Any] = {"type": str.lower, "choices": ["fp32", "fp16", "int8", "16a8w"]}


def add_for_deploy(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the target").add_argument
    add("--soc", required=True, help=_SOC)
    add("--backend", metavar="B", required=True, help="one that `edgeweb backends` lists")
    add("--precision", **_PRECISION, help="default: as the model is")
    add("--keep-float", metavar="LAYER", action="append", help="a layer that --precision leaves alone; repeatable")
    add("--trace-layers", action="store_true", help="find the error at each layer, and measure no speed")
    _add_shared(parser)
    add_for_waiting(parser)


def add_for_sweep(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the targets; each flag is repeatable").add_argument
    add("--soc", dest="socs", metavar="SOC", action="append", required=True, help=_SOC)
    add("--backend", dest="backends", metavar="B", action="append", default=[], help="default: all")
    add("--precision", dest="precisions", **_PRECISION, action="append", default=[], help="default: all")
    _add_shared(parser)
    add_for_waiting(parser, saved="the best job's artifacts there")


def _add_shared(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to deploy").add_argument
    add("model", metavar="MODEL", type=Path, nargs="+", help="a file, an archive or a folder; then any weight files")
    add("--option", metavar="KEY=VALUE", type=_option, action="append", default=[], help="of the backend; repeatable")
    add("--method", "--signature", metavar="NAME", help="the one to run, in a model that has several")
    add("--name", default="", help="the model's name in the library (default: the file's)")
    add("--notes", default="", help="about this job, and about the version if it is new")

    add = parser.add_argument_group("inputs").add_argument
    files: dict[str, Any] = {"type": Path, "action": "append", "default": []}
    add("--inputs", metavar="X.npz", **files, help=".npz, .npy, images, or a zip or folder of them; default: generated")
    add("--calibration", metavar="C.npz", **files, help="samples to quantize with, in the same forms")
    add(
        "--preprocess",
        metavar="STEPS",
        help="for images: imagenet, unit, raw, signed, bgr, stretch, on-white, mean=, std=",
    )
    add("--shape", metavar="NAME=1x3x224x224", type=_shape, action="append", default=[], help="repeatable")
    add("--samples", metavar="N", type=int, help="how many to generate (default 1; 8 with --state or --sequence)")
    add("--sequence", action="store_true", help="the samples are steps: keep hidden state between them")
    add(
        "--state", metavar="OUT=IN", type=_option, action="append", default=[], help="feed an output to the next sample"
    )

    add = parser.add_argument_group("verifying").add_argument
    add("--expected", metavar="Y.npz", **files, help="outputs that the device must also agree with")
    limits: dict[str, Any] = {"metavar": "[OUTPUT=]LIMIT", "action": "append", "default": []}
    add("--limit", **limits, help="a largest error or least SNR, as in 1e-3 or 30dB, from the upload to the device")
    add("--loss-limit", **limits, help="the same, for what --precision loses against the upload")

    add = parser.add_argument_group("where to run").add_argument
    add("--run-on", type=str.lower, choices=["auto", "device", "simulator", "none"], help="none only builds")
    add("--device", metavar="ID", help="one that `edgeweb devices` lists")
    add("--os", type=str.lower, choices=["android", "linux"])

    add = parser.add_argument_group("measuring").add_argument
    add("--runs", metavar="N", type=int, help="timed runs (default 50)")
    add("--warmup", metavar="N", type=int, help="untimed runs before them (default 5)")
    add("--threads", metavar="N", type=int, help="default 1")
    add("--max-seconds", metavar="S", type=float, help="stop measuring after this long (default 10; 60 with --runs)")

    add = parser.add_argument_group("as a gate; only times from hardware count").add_argument
    add("--max-latency", metavar="TIME", help="fail if the median is higher, as in 12ms")
    add("--max-regression", metavar="PERCENT", help="fail if it is this much above the baseline's, as in 10%%")


def add_for_waiting(
    parser: argparse.ArgumentParser, saved: str = "every artifact there, even if the job fails"
) -> None:
    parser.add_argument("--junit", metavar="FILE", type=Path, help="write the outcome as JUnit XML, even a refusal")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--download", metavar="DIR", type=Path, help=f"save {saved}")
    add("--no-wait", action="store_true", help="print the queued job and exit")


def _option(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def _shape(text: str) -> tuple[str, str]:
    # An input's name may hold an equals sign, and a shape never does.
    name, _, shape = text.rpartition("=")
    return name, shape
