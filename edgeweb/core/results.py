"""A job's stages and its result."""

from typing import Literal, get_args

from pydantic import BaseModel

StageName = Literal["export", "build", "check", "push", "run", "verify"]
STAGES: tuple[StageName, ...] = get_args(StageName)
Verdict = Literal["pass", "fail", "unverified"]


class Stage(BaseModel):
    name: StageName
    status: Literal["pending", "running", "succeeded", "failed", "cancelled", "skipped"] = "pending"
    seconds: float = 0
    cached: bool = False


class Latency(BaseModel):
    p50: float
    p90: float
    p99: float
    min: float
    max: float
    mean: float
    count: int


class OperatorTime(BaseModel):
    name: str
    type: str
    ms: float
    share: float


class OutputAgreement(BaseModel):
    name: str
    dtype: str
    shape: list[int]
    verdict: Verdict
    # None where no number describes the difference: another shape, say, or NaN against a number.
    max_abs: float | None = None
    snr_db: float | None = None
    rule: str = ""  # The limit that was applied, in words.
    detail: str = ""  # Why it failed.


class Accuracy(BaseModel):
    verdict: Verdict = "unverified"
    max_abs: float | None = None
    reference: str = ""
    samples: int = 0
    outputs: list[OutputAgreement] = []
    warnings: list[str] = []


class Result(BaseModel):
    latency_ms: Latency | None = None
    load_ms: float | None = None
    first_run_ms: float | None = None
    peak_memory_bytes: int | None = None
    pushed_bytes: int = 0
    operators: list[OperatorTime] = []  # The slowest, slowest first.
    accuracy: Accuracy = Accuracy()
    precision: str = ""
    generated_inputs: bool = False
    carried_libc: str | None = None
    notes: list[str] = []
    versions: dict[str, str] = {}
