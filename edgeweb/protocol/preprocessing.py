"""How an image becomes a tensor, as people state it: `imagenet`, `raw bgr`, `mean=0.5 std=0.25 stretch`."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from edgeweb.common.findings import Problem, problem

_WORDS: dict[str, dict[str, Any]] = {
    "unit": {"low": 0, "high": 1},
    "raw": {"low": 0, "high": 255},
    "signed": {"low": -1, "high": 1},
    "imagenet": {"low": 0, "high": 1, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)},
    "rgb": {"bgr": False},
    "bgr": {"bgr": True},
    "crop": {"crop": True},
    "stretch": {"crop": False},
    "on-white": {"background": "white"},
    "on-black": {"background": "black"},
}
_NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_TERM = re.compile(rf"(mean|std)\s*=\s*[\[(]?\s*({_NUMBER}(?:\s*,\s*{_NUMBER})*)\s*[\])]?|([^\s,;]+)", re.ASCII)


@dataclass(frozen=True)
class Preprocessing:
    """The steps that turn an image into a tensor.

    Pixels are resized, scaled to run from `low` to `high`, normalized as (value − mean) / std, and only then reordered
    for `bgr`. So `mean` and `std` are always in the order R, G, B.
    """

    low: float = 0
    high: float = 1
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    bgr: bool = False
    crop: bool = True
    background: str = ""  # Behind what is transparent. Unless it is stated: white, or black for a light drawing.

    @classmethod
    def parse(cls, text: str, default: "Preprocessing | None" = None) -> "Preprocessing":
        stated = default or cls()
        if default and re.search("mean|std", text.lower()):
            stated = cls()  # A mean is always stated for pixels from 0 to 1, unless a range is too.
        for term in _TERM.finditer(text.lower().strip()):
            key, numbers, word = term.groups()
            if word in _WORDS:
                stated = replace(stated, **_WORDS[word])
                continue
            values = tuple(map(float, numbers.split(","))) if key else ()
            if len(values) not in (1, 3) or not all(map(math.isfinite, values)) or (key == "std" and 0 in values):
                raise _bad(term[0])
            stated = replace(stated, mean=values) if key == "mean" else replace(stated, std=values)
        return stated

    def __str__(self) -> str:
        steps = [f"put on {self.background}"] if self.background else []
        steps.append("cropped to fit" if self.crop else "stretched to fit")
        steps += [] if self.bgr else ["in RGB order"]
        steps.append(f"scaled from {self.low:g} to {self.high:g}")
        if any(self.mean) or set(self.std) != {1}:
            mean, std = (", ".join(f"{value:g}" for value in values) for values in (self.mean, self.std))
            steps.append(f"normalised by the mean ({mean}) and the deviation ({std})")
        return ", ".join([*steps, "then turned from RGB to BGR order"] if self.bgr else steps)


def _bad(term: str) -> Problem:
    fix = f"Use any of: {', '.join(_WORDS)}, mean=0.5 or mean=R,G,B, and std= likewise."
    return problem("bad-preprocessing", "request", f"{term!r} is not a step of preprocessing.", fix)
