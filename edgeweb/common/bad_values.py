"""Says in plain words what a value must be, from pydantic's account of why it is not."""

from collections.abc import Mapping
from typing import Any

_REQUIREMENTS = {
    "greater_than": "It must be more than {gt}.",
    "greater_than_equal": "It must be {ge} or more.",
    "less_than": "It must be less than {lt}.",
    "less_than_equal": "It must be {le} or less.",
    "string_too_long": "It may have at most {max_length} characters.",
    "too_long": "It may have at most {max_length} entries.",
    "literal_error": "It must be {expected}.",
    "finite_number": "It must be a finite number.",
    **dict.fromkeys(("int_parsing", "int_from_float", "int_type"), "It must be a whole number."),
    **dict.fromkeys(("float_parsing", "float_type"), "It must be a number."),
}


def requirement(error: Mapping[str, Any]) -> str:
    context = error.get("ctx", {})
    if str(context.get("pattern")).startswith(r"^[^\x00"):
        return "It may not hold control characters, such as a tab."
    if words := _REQUIREMENTS.get(error.get("type", "")):
        return words.format_map({name: _number(value) for name, value in context.items()})
    return f"{error['msg']}."


def _number(value: object) -> object:
    return f"{value:,}".removesuffix(".0") if isinstance(value, int | float) else value
