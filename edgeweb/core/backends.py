"""What a worker advertises about a backend. The server knows backends by these descriptions alone."""

from typing import Literal

from pydantic import BaseModel, Field

from edgeweb.core.devices import OperatingSystem
from edgeweb.core.findings import problem

Precision = Literal["fp32", "fp16", "int8", "16a8w"]
OptionValue = bool | int | str

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class Option(BaseModel):
    name: str
    type: Literal["bool", "int", "choice"]
    default: OptionValue
    help: str
    choices: list[str] = []

    def parse(self, value: OptionValue) -> OptionValue:
        text = str(value).strip().lower()
        if self.type == "bool" and text in _BOOLEANS:
            return _BOOLEANS[text]
        if self.type == "int" and text.isascii() and text.isdigit() and len(text) < 10:
            return int(text)
        if self.type == "choice" and text in (choices := {choice.lower(): choice for choice in self.choices}):
            return choices[text]
        expected = {"bool": "true or false", "int": "a whole number", "choice": "one of: " + ", ".join(self.choices)}
        raise problem(
            "bad-option", "request", f"{value!r} is not a value of {self.name}.", f"Use {expected[self.type]}."
        )


class Readiness(BaseModel):
    """A toolkit that can be installed counts as ready."""

    ready: bool = True
    missing: str = ""
    fix: str = ""


class BackendInfo(BaseModel):
    id: str
    name: str
    description: str
    formats: list[str]  # Those that it reads natively, and then those that are converted for it.
    socs: list[str]
    precisions: list[Precision]
    options: list[Option]
    # What a device must be.
    abis: list[str]
    systems: list[OperatingSystem] = Field(min_length=1)
    export: Readiness
    device: Readiness
    simulator: Readiness | None = None  # None when the backend has no simulator.
