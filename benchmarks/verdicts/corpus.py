"""The deploys that must not be green, and those that should be."""

from dataclasses import dataclass

from benchmarks.verdicts.planting import LOGITS, Change, clipped, reordered, scaled, shifted, weighted


@dataclass(frozen=True)
class Fault:
    """A planted fault.

    Without a `precision`, only int8 triggers it. With one it is always active, and the job is given the correct
    model's outputs with --expected.
    """

    model: str
    what: str
    tensor: str
    change: Change
    precision: str | None = None
    quick: bool = False

    def __str__(self) -> str:
        way = f"in {self.precision}, against expected outputs" if self.precision else "triggered by int8"
        return f"{self.model}: {self.what}, {way}"


@dataclass(frozen=True)
class Correct:
    model: str
    backend: str
    precision: str
    quick: bool = False

    def __str__(self) -> str:
        return f"{self.model} on {self.backend} in {self.precision}"


def _without(channel: int, width: int) -> list[float]:
    return [float(index != channel) for index in range(width)]


def _swapped(one: int, other: int, width: int) -> list[int]:
    return [{one: other, other: one}.get(index, index) for index in range(width)]


_NO_EIGHTS = shifted([0] * 8 + [-30, 0])
_NO_MARKS = shifted([0, 0, 0, -30], 2)
_BGR = reordered([2, 1, 0], 1)

FAULTS = [
    Fault("classifier", "half the scale", "scores", scaled(0.5)),
    Fault("classifier", "a scale 15% too large", "scores", scaled(1.15), quick=True),
    Fault("classifier", "two classes swapped", "scores", reordered(_swapped(4, 9, 10), 1)),
    Fault("classifier", "a dead class", "scores", weighted(_without(3, 10))),
    Fault("classifier", "saturated scores", "scores", clipped(-100, 6)),
    Fault("classifier", "its input ignored", "image", scaled(0)),
    Fault("classifier", "a mirrored input", "image", reordered(range(27, -1, -1), 3), "fp32"),
    Fault("softmax", "an erased class", LOGITS, _NO_EIGHTS),
    Fault("softmax", "classes off by one", "scores", reordered([*range(1, 10), 0], 1)),
    Fault("softmax", "logits at a quarter of their scale", LOGITS, scaled(0.25)),
    Fault("softmax", "an erased class", LOGITS, _NO_EIGHTS, "fp16"),
    Fault("labeller", "an erased class", LOGITS, _NO_EIGHTS),
    Fault("labeller", "two classes swapped", LOGITS, reordered(_swapped(1, 7, 10), 1)),
    Fault("detector", "no confidence", "scores", scaled(0)),
    Fault("detector", "a dead class", "scores", weighted([1, 0])),
    Fault("detector", "its classes swapped", "scores", reordered([1, 0], 2)),
    Fault("detector", "rows and columns swapped", "boxes", reordered([1, 0, 3, 2], 2)),
    Fault("detector", "widths and heights swapped", "boxes", reordered([0, 1, 3, 2], 2)),
    Fault("detector", "boxes 10% too large", "boxes", scaled(1.1)),
    Fault("detector", "BGR for RGB", "image", _BGR),
    Fault("detector", "saturated confidences", "scores", clipped(0, 0.5), "int8"),
    Fault("joined-detector", "no confidence", "detections", weighted([1, 1, 1, 1, 0, 0]), quick=True),
    Fault("joined-detector", "confidences at 60%", "detections", weighted([1, 1, 1, 1, 0.6, 0.6])),
    Fault("joined-detector", "a dead class", "detections", weighted(_without(4, 6)), "fp16"),
    Fault("segmenter", "an erased rare class", "scores", _NO_MARKS),
    Fault("segmenter", "a dead rare class", "scores", weighted(_without(3, 4), 2)),
    Fault("segmenter", "two classes swapped", "scores", reordered([0, 2, 1, 3], 1)),
    Fault("segmenter", "BGR for RGB", "image", _BGR, "int8"),
    Fault("masker", "an erased rare class", LOGITS, _NO_MARKS, quick=True),
    Fault("masker", "thinner objects", LOGITS, shifted([4, 0, 0, 0], 2)),
    Fault("masker", "a mask two rows off", LOGITS, reordered([0, 0, *range(46)], 2)),
    Fault("masker", "an erased rare class", LOGITS, _NO_MARKS, "fp32"),
    Fault("regressor", "its second input ignored", "offset", scaled(0)),
    Fault("regressor", "a scale 10% too small", "measures", scaled(0.9)),
    Fault("regressor", "a dead column", "measures", weighted(_without(3, 4))),
    Fault("regressor", "two columns swapped", "measures", reordered([1, 0, 2, 3], 1)),
    Fault("regressor", "saturated values", "measures", clipped(-2, 2)),
    Fault("regressor", "an offset in one column", "measures", shifted([0, 0.5, 0, 0])),
    Fault("regressor", "a scale 1% too large", "measures", scaled(1.01), "fp32"),
    Fault("denoiser", "BGR for RGB", "restored", _BGR),
    Fault("denoiser", "a dead channel", "restored", weighted([1, 0, 1], 2)),
    Fault("denoiser", "saturated highlights", "restored", clipped(0, 0.7)),
    Fault("embedder", "one dead channel of 64", "embedding", weighted(_without(20, 64))),
    Fault("embedder", "two channels swapped", "embedding", reordered(_swapped(5, 40, 64), 1)),
    Fault("embedder", "permuted channels", "embedding", reordered(range(63, -1, -1), 1)),
    Fault("embedder", "twice the scale", "embedding", scaled(2)),
    Fault("embedder", "saturated values", "embedding", clipped(-0.2, 0.2)),
    Fault("embedder", "its input ignored", "image", scaled(0), "fp16"),
    Fault("reader", "dropped state", "state", scaled(0), quick=True),
    Fault("reader", "state at half its scale", "state", scaled(0.5)),
    Fault("reader", "permuted state", "state", reordered([*range(1, 48), 0], 1)),
    Fault("reader", "dropped state", "state", scaled(0), "fp32"),
]

# The same switch with no fault behind it. If these were not green, the faults above would prove nothing.
CONTROLS = [
    Fault(model, "no fault", tensor, scaled(1), quick=model == "classifier")
    for model, tensor in {fault.model: fault.tensor for fault in FAULTS}.items()
]

_EVERY_USE = ["classifier", "softmax", "labeller", "detector", "segmenter", "masker"]
_EVERY_USE += ["regressor", "denoiser", "embedder", "reader"]
_CORRECT = {
    ("onnxruntime-cpu", "fp32"): ["joined-detector", "masker", "hidden-reader"],
    ("onnxruntime-cpu", "fp16"): ["softmax", "joined-detector", "regressor"],
    ("onnxruntime-cpu", "int8"): [*_EVERY_USE, "hidden-reader"],
    ("litert-cpu", "fp32"): ["classifier", "segmenter"],
    ("litert-cpu", "fp16"): ["detector", "embedder"],
    ("litert-cpu", "int8"): ["softmax", "detector", "masker", "regressor", "reader"],
    ("executorch-xnnpack", "fp32"): ["denoiser", "hidden-reader"],
    ("executorch-xnnpack", "int8"): ["classifier", "detector", "segmenter", "embedder", "reader"],
    ("onnxruntime-qnn", "fp16"): ["softmax", "detector", "segmenter", "reader"],
    ("onnxruntime-qnn", "int8"): _EVERY_USE,
    ("onnxruntime-qnn", "16a8w"): ["classifier", "joined-detector", "embedder"],
}
_QUICK = {("onnxruntime-cpu", "int8"): ["detector"], ("onnxruntime-qnn", "int8"): ["softmax"]}
CORRECT = [Correct(model, *way, model in _QUICK.get(way, ())) for way, models in _CORRECT.items() for model in models]
