"""A model's error, layer by layer. docs/layers.md explains the figures.

An error is relative: the root mean square of a difference, over that of the reference.
"""

from typing import Literal

from pydantic import BaseModel, Field, FiniteFloat

from edgeweb.common.units import plural

# What the target did: `departs` at a layer; `agrees`; or it fails at no one layer, for one of the other three reasons.
TraceOutcome = Literal["departs", "agrees", "vanishes", "conversion", "gradual", "not_run"]
# The SNR of an exact match. JSON has no infinity, and float32 has no more digits than this.
PERFECT_DB = 200.0
MOST_KEPT = 1000

_WITHOUT_A_DEPARTURE: dict[TraceOutcome, str] = {
    "agrees": "No traced layer departs on the target: each is within rounding of the reference.",
    "vanishes": "The fault vanishes when the layers are exposed: the ordinary build fails, and the traced one agrees. "
    "Suspect a fusion of layers or a reused buffer, which exposing prevents, or a fault that comes and goes.",
    "conversion": "No traced layer departs on the target. The converted model already disagrees with the upload on "
    "the worker, so the fault is in the conversion, or the model draws random numbers.",
    "gradual": "The outputs disagree, but no traced layer departs by more than rounding. Small errors add up, or the "
    "limit is tighter than the target's arithmetic.",
    "not_run": "The traced build did not run on a target, so nothing is known about where one departs.",
}


class TargetError(BaseModel):
    """A layer's error on the target, compared with the model that it was built from, run on the worker."""

    # None where no number describes the difference, and `detail` says why.
    accumulated: FiniteFloat | None = Field(description="With all that earlier layers passed on.")
    added: FiniteFloat | None = Field(description="When the reference is given the target's inputs to this layer.")
    departs: bool = Field(description="Whether what it adds is more than rounding.")
    detail: str = ""


class PrecisionError(BaseModel):
    """A layer's error from the lower precision, compared with the float model. Both run on the worker."""

    accumulated: FiniteFloat | None = None
    harm: FiniteFloat | None = Field(
        None, description="The error in the outputs when only this layer has the lower precision."
    )


class Layer(BaseModel):
    name: str
    type: str  # Such as "Conv+Relu".
    position: int = Field(description="Among all of the model's layers, from 1.")
    untraced_before: int = Field(0, description="The layers that were left out, and that count as part of this one.")
    target: TargetError | None = None
    precision: PrecisionError | None = None


class Advice(BaseModel):
    """The layers to keep in float, and what that gains.

    The figures are measured on the worker, as the centred SNR of the worst output against the model in float.
    """

    keep_float: list[str]
    snr_db_before: FiniteFloat
    snr_db_after: FiniteFloat


class LayerTrace(BaseModel):
    outcome: TraceOutcome = "not_run"
    first_departure: str | None = None
    worst: list[str] = Field([], description="The layers whose lower precision harms the outputs most, worst first.")
    advice: Advice | None = None
    layers: list[Layer] = []
    layer_count: int = 0  # In the model.
    samples: list[int] = Field([], description="Those that the target traced, counted from 1.")
    notes: list[str] = []

    @property
    def summary(self) -> str:
        first = next((layer for layer in self.layers if layer.name == self.first_departure), None)
        if first is None or first.target is None:
            return _WITHOUT_A_DEPARTURE.get(self.outcome, "")
        place = f"`{first.name}` ({first.type}, layer {first.position:,} of {self.layer_count:,})"
        if first.untraced_before:
            place += f", or in the {plural(first.untraced_before, 'untraced layer')} that it follows"
        return f"The target first departs at {place}. {first.target.detail}"

    @property
    def loss_summary(self) -> str:
        if not self.worst:
            return ""
        worst = f"The lower precision harms the outputs most at `{self.worst[0]}`."
        if self.advice is None:
            return f"{worst} The loss is spread out or small: keeping the worst layers in float gains little."
        names = ", ".join(f"`{name}`" for name in self.advice.keep_float)
        gain = f"from {self.advice.snr_db_before:.1f} dB to {self.advice.snr_db_after:.1f} dB"
        if self.advice.snr_db_after >= PERFECT_DB:
            return f"{worst} Keeping {names} in float makes the outputs exact."
        return f"{worst} Keeping {names} in float takes the outputs' SNR {gain}."

    @property
    def has_precision(self) -> bool:
        return any(layer.precision for layer in self.layers)

    @property
    def departures(self) -> list[str]:
        return [layer.name for layer in self.layers if layer.target and layer.target.departs]


def error_text(error: float | None) -> str:
    if error is None:
        return "–"
    percent = error * 100
    return (
        "0"
        if not error
        else "<0.0001%"
        if percent < 1e-4
        else f"{percent:.2g}%"
        if percent < 10
        else f"{percent:,.0f}%"
    )
