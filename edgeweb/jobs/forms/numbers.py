"""Reads numbers as people type them. One that could mean two things is refused, with both meanings."""

import re
from collections.abc import Mapping
from decimal import Decimal

from edgeweb.common.findings import Problem, problem

_AMOUNT = re.compile(r"([+\-−]?)\s*([\d.,](?:[\d.,_'’\s]*[\d.])?)(e[+-]?\d{1,3})?\s*(\D*)", re.IGNORECASE)
_PLAIN = re.compile(r"\d+\.?\d*|\.\d+")
_DECIMAL_COMMA = re.compile(r"\d*,\d+")
_THOUSANDS = re.compile(r"(?!0)\d{1,3}([,_'’\s])\d{3}(?:\1\d{3})*(?:\.\d*)?")
_DOTTED_THOUSANDS = re.compile(r"(?!0)\d{1,3}(?:\.\d{3}){2,}")
_ONE_GROUP = re.compile(r"(?!0)\d{1,3}([.,])\d{3}")
_LONGEST = 400  # The digits of any float.


def whole(text: str) -> int:
    example = "Write it in digits, as in 100."
    number, unit = _read(text, "a whole number", example, unclear_mark=".")
    if unit or number != number.to_integral_value():
        raise _bad(f"{text!r} is not a whole number.", example)
    return int(number)


def amount(text: str, units: Mapping[str, str], what: str, example: str) -> float:
    """Parses a number with an optional unit. `units` maps each unit to its factor, and "" to the default factor."""
    fix = f"Write it as in {example}."
    number, unit = _read(text, what, fix, unclear_mark=",")
    if unit not in units:
        raise _bad(f"{text!r} is not {what}: the unit {unit!r} does not fit.", fix)
    return float(number * Decimal(units[unit]))


def written(number: float) -> str:
    """Formats a number so that parsing it gives exactly the same value."""
    return repr(float(number)).removesuffix(".0")


def _read(text: str, what: str, fix: str, unclear_mark: str) -> tuple[Decimal, str]:
    match = _AMOUNT.fullmatch(text.strip()) if len(text) <= _LONGEST else None
    if not match:
        raise _bad(f"{text[:_LONGEST]!r} is not {what}.", fix)
    sign, digits, exponent, unit = match.groups("")
    if (group := _ONE_GROUP.fullmatch(digits)) and group[1] == unclear_mark:
        large, small = digits.replace(unclear_mark, ""), f"{Decimal(digits.replace(',', '.')).normalize():f}"
        raise _bad(f"{text!r} could mean {large} or {small}.", "Write it with nothing between the thousands.")
    if grouped := _THOUSANDS.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    elif _DOTTED_THOUSANDS.fullmatch(digits):
        digits = digits.replace(".", "")
    elif _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(",", ".")
    if not _PLAIN.fullmatch(digits):
        raise _bad(f"{text!r} is not {what}.", fix)
    return Decimal(sign.replace("−", "-") + digits + exponent), unit.strip().lower()


def _bad(cause: str, fix: str) -> Problem:
    return problem("bad-value", "request", cause, fix)
