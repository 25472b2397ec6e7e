"""Measures which layers harm the outputs most when quantized, and which are worth keeping in float."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx

from edgeweb.common.units import plural
from edgeweb.protocol.layers import PERFECT_DB, Advice, LayerTrace
from workers.exchange.messages import FLOAT_GRAPH, QUANTIZED_GRAPH
from workers.exchange.tensors import Array, Sample
from workers.frameworks.onnx import sessions
from workers.frameworks.onnx.layers import Layer, Layers
from workers.frameworks.onnx.mixed_fp16 import MixedFp16
from workers.frameworks.onnx.mixed_integers import MixedIntegers
from workers.tracing.messages import ExposeRequest
from workers.verification.difference import Incomparable
from workers.verification.rules import centred_snr_db

MOST_SAMPLES = 16
_WORST = 8
# Each trial loads the whole model, so a larger one gets fewer.
_TRIAL_BYTES, _MOST_TRIALS = 4 << 30, 200
# What a layer must gain to be worth its cost in speed.
_WORTH_DB = 1
# For outputs with NaN or another shape, and for an exact match.
_RUINED, _EXACT = 1e3, 1e-10


def rank(
    request: ExposeRequest, samples: list[Sample], accumulated: Mapping[str, float | None], trace: LayerTrace
) -> dict[str, float]:
    """Returns each tried layer's harm, and puts the worst and the advice in `trace`."""
    original = request.export / FLOAT_GRAPH
    if sessions.is_large(original.parent):
        trace.notes.append("The model is over 1 GB, which is too large to try its layers one by one. None is ranked.")
        return {}
    layers = Layers(onnx.load(original))
    mixer = (
        MixedFp16(layers)
        if request.target_precision == "fp16"
        else MixedIntegers(layers, onnx.load(request.export / QUANTIZED_GRAPH))
    )
    kept, meter = layers.named(request.keep_float), _ErrorMeter(layers.model, samples)
    quantized = [layer for layer in mixer.quantized_layers if layer not in kept]
    most = min(max(_TRIAL_BYTES // layers.model.ByteSize(), _WORST), _MOST_TRIALS)
    rises = _rises(layers.all, accumulated)
    tried = sorted(quantized, key=lambda layer: -rises[layer])[:most]
    if len(tried) < len(quantized):
        trace.notes.append(
            f"Of {len(quantized):,} quantized layers, the {len(tried)} at which the error rises most were ranked."
        )
    print(f"Quantizing {plural(len(tried), 'layer')} one at a time, on {plural(len(samples), 'sample')}")
    harms = {layer: meter.error_of(mixer.quantizing_only(layer)) for layer in tried}
    worst = sorted(filter(harms.get, tried), key=lambda layer: -harms[layer])[:_WORST]
    trace.worst = [layer.name for layer in worst]

    def snr_db(more: Sequence[Layer]) -> float:
        return -20 * math.log10(max(meter.error_of(mixer.with_float_layers([*kept, *more])), _EXACT))

    # Two bad layers hide each other's gain, so each prefix of the ranking is tried, and then needless layers are
    # dropped.
    gains = [snr_db(worst[:count]) for count in range(len(worst) + 1)]
    advised = worst[: _worthwhile(gains, [harms[layer] for layer in worst])]
    goal = best = gains[len(advised)]
    for layer in reversed(advised[:] if len(advised) > 1 else []):
        if (without := snr_db([each for each in advised if each is not layer])) > goal - _WORTH_DB:
            advised.remove(layer)
            best = without
    if advised and best >= gains[0] + _WORTH_DB:
        trace.advice = Advice(keep_float=[layer.name for layer in advised], snr_db_before=gains[0], snr_db_after=best)
    return {layer.name: harm for layer, harm in harms.items()}


def _worthwhile(snr_db: list[float], harms: list[float]) -> int:
    """Returns how many of the worst layers to keep in float.

    One that is far less harmful than the worst is not kept.
    """
    serious = sum(harm >= min(harms[0], 1) / 4 for harm in harms)
    return max(range(serious + 1), key=lambda count: snr_db[count] - _WORTH_DB * count)


def _rises(layers: list[Layer], accumulated: Mapping[str, float | None]) -> dict[Layer, float]:
    """By how much the error grows at each layer or, for one that is not traced, at the next that is."""
    rises, waiting, before = dict.fromkeys(layers, 0.0), [], 0.0
    for layer in layers:
        waiting.append(layer)
        if layer.name in accumulated:
            error = _RUINED if (known := accumulated[layer.name]) is None else known
            rises |= dict.fromkeys(waiting, error - before)
            waiting, before = [], error
    return rises


class _ErrorMeter:
    def __init__(self, original: onnx.ModelProto, samples: list[Sample]) -> None:
        self._samples = samples
        self._wanted = self._outputs_of(original)

    def error_of(self, model: onnx.ModelProto) -> float:
        """Returns the error of the model's worst output.

        Labels change in jumps, so they count only if there are no floats.
        """
        pairs = list(zip(self._outputs_of(model), self._wanted, strict=True))
        floats = [pair for pair in pairs if pair[1][0].dtype.kind == "f"]
        return max(_centred_error(*pair) for pair in floats or pairs)

    def _outputs_of(self, model: onnx.ModelProto) -> list[Sequence[Array]]:
        session = sessions.Session(model, Path.cwd())
        return list(zip(*(session.run(sample).values() for sample in self._samples), strict=True))


def _centred_error(found: Sequence[Array], wanted: Sequence[Array]) -> float:
    try:
        snr = centred_snr_db(found, wanted)
    except Incomparable:
        return _RUINED
    return 0 if snr >= PERFECT_DB else min(10 ** (-snr / 20), _RUINED)
