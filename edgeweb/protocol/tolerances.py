"""Limits that people set on how far an output may be off."""

import math
import re
from collections.abc import Iterable, Mapping

from pydantic import BaseModel, ConfigDict, Field, model_validator

from edgeweb.common.findings import problem

EVERY_OUTPUT = "*"
_VALUE = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(db)?", re.IGNORECASE | re.ASCII)
_WHOLE = re.compile(r"[+-]?\d*")


class Limit(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    max_abs: float | None = Field(None, ge=0)
    min_snr_db: float | None = None

    @model_validator(mode="after")
    def _limits_something(self) -> "Limit":
        if self.max_abs is None and self.min_snr_db is None:
            raise ValueError("a limit needs max_abs or min_snr_db")
        return self

    def __str__(self) -> str:
        parts = [] if self.max_abs is None else [f"max abs ≤ {self.max_abs:g}"]
        return " and ".join(parts + ([] if self.min_snr_db is None else [f"centred SNR ≥ {self.min_snr_db:g} dB"]))


def parse_limits(texts: Iterable[str]) -> dict[str, Limit]:
    """Parses limits such as `1e-3`, `30dB` or `boxes=0.5`: a largest error or a least SNR, for all outputs or one."""
    bounds: dict[str, dict[str, float]] = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        match = _VALUE.fullmatch(value.strip())
        if not match or not math.isfinite(number := float(match[1])) or (number < 0 and not match[2]):
            fix = "Give a largest error or a least SNR, for all outputs or for one: 1e-3, 30dB or boxes=0.5."
            fix = f"Write decimals with a point, and put a space between two limits. {fix}" if "," in value else fix
            raise problem("bad-limit", "request", f"{text!r} is not a limit.", fix)
        bounds.setdefault(name.strip() or EVERY_OUTPUT, {})["min_snr_db" if match[2] else "max_abs"] = number
    return {name: Limit(**bound) for name, bound in bounds.items()}


def split_items(text: str) -> list[str]:
    """Splits a list of limits at commas and spaces, except for spaces around an equals sign or before a unit.

    A possible decimal comma, as in `0,01`, does not split, so that it is refused and not read as 0 and 1.
    """
    items: list[str] = []
    for word in re.sub(r"\s*(=|(?i:db\b))(?:(?<==)\s*)?", r"\1", re.sub(r",\s+(?=0\d)", ",", text)).split():
        first, *rest = word.split(",")
        items.append(first)
        for item in rest:
            if _WHOLE.fullmatch(items[-1].rpartition("=")[2]) and item[:1].isdigit() and "=" not in item:
                items[-1] += f",{item}"
            else:
                items.append(item)
    return list(filter(None, items))


def limit_for(output: str, limits: Mapping[str, Limit]) -> Limit | None:
    return limits.get(output) or limits.get(EVERY_OUTPUT)
