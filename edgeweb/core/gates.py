"""Limits on a job's speed, as people write them."""

import re
from typing import Literal

from pydantic import BaseModel

from edgeweb.core.files import NamedFile
from edgeweb.core.findings import problem

_AMOUNT = re.compile(r"\s*([0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)\s*(\S*)\s*")
_MILLISECONDS_IN = {"": 1.0, "ms": 1.0, "us": 0.001, "µs": 0.001, "μs": 0.001, "s": 1000.0}


class Gate(BaseModel):
    name: Literal["latency", "regression"]
    passed: bool
    detail: str


class Baseline(BaseModel):
    """As it was when the job was submitted."""

    job: int
    p50_ms: float
    input_shapes: list[str] = []
    # Its inputs.npz and outputs.npz, which the gated job's execute task may fetch.
    inputs: NamedFile | None = None
    outputs: NamedFile | None = None


def parse_latency(text: str) -> float:
    """In milliseconds, which a bare number is too."""
    match = _AMOUNT.fullmatch(text)
    if not (match and match[2].lower() in _MILLISECONDS_IN and float(match[1])):
        raise problem("bad-gate", "request", f"{text!r} is not a latency.", "Write it as 12ms, 800us or 1.5s.")
    return float(match[1]) * _MILLISECONDS_IN[match[2].lower()]


def parse_regression(text: str) -> float:
    """In percent, which a bare number is too."""
    match = _AMOUNT.fullmatch(text)
    if not (match and match[2] in ("", "%")):
        raise problem("bad-gate", "request", f"{text!r} is not a percentage.", "Write it as 10%.")
    return float(match[1])
