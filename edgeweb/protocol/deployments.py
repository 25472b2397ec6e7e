"""What a user asks for, and the target that submitting fixes."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from edgeweb.common.files import MAX_FILES, NamedFile, Notes, PlainText
from edgeweb.common.socs import OperatingSystem
from edgeweb.protocol.backends import OptionValue, Precision
from edgeweb.protocol.devices import Platform
from edgeweb.protocol.gates import Baseline
from edgeweb.protocol.layers import MOST_KEPT
from edgeweb.protocol.tolerances import Limit

RunOn = Literal["auto", "device", "simulator", "none"]
RanOn = Literal["hardware", "emulator", "simulator"]

DEFAULT_RUNS = 50
DEFAULT_WARMUP = 5
DEFAULT_STEPS = 8
# Someone who names a count wants it reached, so the clock is more patient with them.
DEFAULT_SECONDS, DEFAULT_SECONDS_FOR_CHOSEN_RUNS = 10.0, 60.0

# The fields of a request that hold files.
SAMPLE_ROLES = ("inputs", "calibration", "expected")


class Placement(BaseModel):
    """The part of a request that can be judged before the model is uploaded."""

    model_config = ConfigDict(extra="forbid")

    soc: PlainText
    backend: PlainText
    workload: PlainText = "inference"
    precision: Precision | None = None
    run_on: RunOn = "auto"
    device: PlainText | None = None
    os: OperatingSystem | None = None
    options: dict[PlainText, OptionValue] = {}
    runs: int | None = Field(None, ge=1, le=10**9)
    warmup: int = Field(DEFAULT_WARMUP, ge=0, le=10**9)
    max_seconds: float | None = Field(None, gt=0, le=3600)
    threads: int = Field(1, ge=1, le=256)
    samples: int | None = Field(None, ge=1, le=1000, description="How many to generate when no inputs are given.")
    max_latency_ms: FiniteFloat | None = Field(None, gt=0, description="The job fails if its median is higher.")
    max_regression_percent: FiniteFloat | None = Field(None, ge=0, description="The same, above the baseline's median.")

    @property
    def is_gated(self) -> bool:
        return self.max_latency_ms is not None or self.max_regression_percent is not None

    @property
    def run_count(self) -> int:
        return self.runs or DEFAULT_RUNS

    @property
    def measuring_seconds(self) -> float:
        return self.max_seconds or (DEFAULT_SECONDS_FOR_CHOSEN_RUNS if self.runs else DEFAULT_SECONDS)


class Choices(Placement):
    """All of a request but its files."""

    method: PlainText | None = Field(None, description="The method or signature to run, in a model that has several.")
    shapes: dict[PlainText, list[Annotated[int, Field(ge=1, lt=10**10)]]] = {}
    preprocess: PlainText = Field("", description="How images become tensors, such as `imagenet` or `raw bgr`.")
    state: dict[PlainText, PlainText] = Field({}, description="For each state output, the input that it feeds next.")
    sequence: bool = Field(False, description="The samples are steps, and hidden state is kept between them.")
    limits: dict[PlainText, Limit] = Field({}, description="By output, or under `*`: in place of the usual rule.")
    loss_limits: dict[PlainText, Limit] = Field({}, description="The same, for what a lower precision loses.")
    trace_layers: bool = Field(False, description="Find the error at each layer. Such a job is not timed.")
    keep_float: list[PlainText] = Field([], max_length=MOST_KEPT, description="Layers that `precision` leaves alone.")

    @property
    def sample_count(self) -> int:
        return self.samples or (DEFAULT_STEPS if self.state or self.sequence else 1)


class DeployRequest(Choices):
    model_version: int = Field(ge=1, lt=2**63)
    notes: Notes = Field("", description="About this job.")
    inputs: list[NamedFile] = Field([], max_length=MAX_FILES)
    calibration: list[NamedFile] = Field([], max_length=MAX_FILES)
    expected: list[NamedFile] = Field([], max_length=MAX_FILES)

    @property
    def files(self) -> list[NamedFile]:
        return [*self.inputs, *self.calibration, *self.expected]


class Target(BaseModel):
    soc: str
    platform: Platform
    runs_on: RanOn | None  # None for a job that only builds.
    device: str | None = None  # Set when the request named one.
    tuning_records: list[NamedFile] = []  # Of the team's latest jobs that tuned for such a device.
    baseline: Baseline | None = None  # Set for a gated job whose model has one.
