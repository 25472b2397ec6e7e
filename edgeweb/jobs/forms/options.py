"""The options of a job, each with its flag and its field. The form and the advice on pages both follow this table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from edgeweb.common.socs import OperatingSystem
from edgeweb.jobs.forms import kinds
from edgeweb.protocol import deployments
from edgeweb.protocol.backends import Precision

Section = Literal["model", "inspection", "target", "backend", "verification", "more"]


@dataclass(frozen=True)
class JobOption:
    name: str  # In a DeployRequest, but for the model's name.
    flag: str
    label: str
    section: Section
    kind: kinds.Kind
    help: str = ""
    blank: str = ""  # What an empty field means: its placeholder, or its first choice.
    choices: Mapping[str, str] = field(default_factory=dict)
    wide: bool = False
    flag_value: str = ""  # A pattern for the values that advice puts after the flag, beside the choices.
    refusals: tuple[str, ...] = ()  # The findings that are shown beside its field too.
    key: str | None = None  # For an option that is a mapping, the entry that one field holds.


_NUMBER = r"\d+(?:\.\d+)?(?:%|ms|us|s)?"
_RUN_ON = {"device": "A device only", "simulator": "The backend’s simulator", "none": "Nothing: build only"}

# fmt: off
OPTIONS = (
    JobOption("model_version", "", "Or use an earlier upload", "model", kinds.CHOICE, blank="Choose a model"),
    JobOption("name", "--name", "Model name", "model", kinds.TEXT, blank="The file’s name",
              help="An upload under an existing name becomes that model’s next version."),
    JobOption("method", "--method", "Method", "inspection", kinds.CHOICE),
    JobOption("shapes", "--shape", "Shape", "inspection", kinds.TEXT),

    JobOption("soc", "--soc", "SoC", "target", kinds.CHOICE, flag_value=r"[A-Z]{2,3}\d{3,4}\w*|host|arm64"),
    JobOption("backend", "--backend", "Backend", "target", kinds.CHOICE, flag_value=r"[a-z]+-[a-z]+"),
    JobOption("precision", "--precision", "Precision", "backend", kinds.CHOICE, blank="As the model is",
              choices={name: name for name in get_args(Precision)},
              refusals=("unsupported-precision", "precision-fixed")),
    JobOption("options", "--option", "Options", "backend", kinds.TEXT),

    JobOption("inputs", "--inputs", "Inputs", "verification", kinds.FILES,
              help="Arrays in .npz or .npy, or images, or a zip of them. Without any, edgeweb generates them."),
    JobOption("calibration", "--calibration", "Calibration samples", "verification", kinds.FILES,
              help="What int8 is fitted to. Without any, it is the inputs, or else noise."),
    JobOption("expected", "--expected", "Expected outputs", "verification", kinds.FILES,
              help="Arrays that the device must also agree with."),
    JobOption("preprocess", "--preprocess", "Preprocessing of images", "verification", kinds.PREPROCESSING,
              help="imagenet, unit, raw or signed; bgr; stretch; mean=… std=…", blank="unit", wide=True,
              flag_value="imagenet|unit|raw|signed"),
    JobOption("limits", "--limit", "Limits", "verification", kinds.LIMITS,
              help="Such as 1e-3, 30dB or boxes=0.5", blank="The usual rule"),
    JobOption("loss_limits", "--loss-limit", "Limits on what a precision loses", "verification", kinds.LIMITS,
              help="In the same form", blank="The usual rule"),
    JobOption("state", "--state", "State", "verification", kinds.STATE,
              help="OUTPUT=INPUT feeds each sample the last one’s", blank="None", refusals=("bad-state",)),
    JobOption("samples", "--samples", "Samples to generate", "verification", kinds.COUNT,
              blank=f"1, or {deployments.DEFAULT_STEPS} steps", flag_value=_NUMBER),
    JobOption("sequence", "--sequence", "Steps of a sequence", "verification", kinds.TICK,
              help="The model keeps its hidden state from one sample to the next.", wide=True),

    JobOption("runs", "--runs", "Timed runs", "more", kinds.COUNT,
              blank=str(deployments.DEFAULT_RUNS), flag_value=_NUMBER),
    JobOption("warmup", "--warmup", "Warm-up runs", "more", kinds.COUNT,
              blank=str(deployments.DEFAULT_WARMUP), flag_value=_NUMBER),
    JobOption("threads", "--threads", "Threads", "more", kinds.COUNT, blank="1", flag_value=_NUMBER),
    JobOption("max_seconds", "--max-seconds", "Time limit", "more", kinds.SECONDS,
              help=f"Measuring stops then. {deployments.DEFAULT_SECONDS_FOR_CHOSEN_RUNS:g} s if you set the runs.",
              blank=f"{deployments.DEFAULT_SECONDS:g} s", flag_value=_NUMBER),
    JobOption("device", "--device", "Device", "more", kinds.CHOICE, blank="Any that fits",
              refusals=("unknown-device", "wrong-device")),
    JobOption("os", "--os", "Operating system", "more", kinds.CHOICE, blank="Any",
              choices={name: name.capitalize() for name in get_args(OperatingSystem)}, refusals=("unsupported-os",)),
    JobOption("run_on", "--run-on", "Run on", "more", kinds.CHOICE, blank="A device, or else a simulator", wide=True,
              choices=_RUN_ON, refusals=("no-simulator",)),
    JobOption("max_latency_ms", "--max-latency", "Highest latency", "more", kinds.MILLISECONDS,
              help="A gate: fail above this median, such as 12 ms", blank="None", flag_value=_NUMBER),
    JobOption("max_regression_percent", "--max-regression", "Largest regression", "more", kinds.PERCENT,
              help="A gate: fail this far above the baseline, such as 10%", blank="None", flag_value=_NUMBER,
              refusals=("no-baseline",)),
    JobOption("keep_float", "--keep-float", "Layers to keep in float", "more", kinds.LAYERS,
              help="One on each line. The precision leaves them alone.", wide=True, refusals=("cannot-keep-float",)),
    JobOption("trace_layers", "--trace-layers", "Trace the layers", "more", kinds.TICK,
              help="Finds the error at each layer, and measures no speed.", wide=True, refusals=("cannot-trace",)),
    JobOption("notes", "--notes", "Notes", "more", kinds.NOTES, wide=True,
              help="About this job. Search finds them, and a new version of the model takes them too."),
)
# fmt: on
BY_NAME = {option.name: option for option in OPTIONS}


def label_of(option: JobOption, key: str) -> str:
    """Of the field for one entry of a mapping: an input's shape, or an option of the backend."""
    return f"{option.label} of {key}" if option.name == "shapes" else key
