"""Parses the value of `--virtual`."""

from dataclasses import dataclass

from edgeweb.common import socs
from edgeweb.common.findings import Problem, problem
from edgeweb.common.socs import HOST_SOC
from edgeweb.common.systems import OperatingSystem

GLIBC_VERSIONS = ("2.17", "2.28", "2.34")
DEFAULT_GLIBC = "2.28"


@dataclass(frozen=True)
class BoardSpec:
    soc: str
    os: OperatingSystem
    glibc: str | None = None  # None on Android.

    @classmethod
    def parse(cls, text: str) -> "BoardSpec":
        parts = [part.strip() for part in text.split(":")]
        if len(parts) not in (2, 3) or not all(parts):
            raise _bad_spec(text, "it is not of the form SOC:OS")
        soc, system, glibc = socs.require(parts[0]).id, parts[1].lower(), parts[2:]
        if soc == HOST_SOC:
            raise _bad_spec(text, "host is the worker's own machine, which is a device already")
        if system == "android":
            if glibc:
                raise _bad_spec(text, "Android has no glibc")
            return cls(soc, "android")
        if system != "linux":
            raise _bad_spec(text, "the system must be android or linux")
        if glibc and glibc[0] not in GLIBC_VERSIONS:
            raise _bad_spec(text, f"the glibc version must be one of {', '.join(GLIBC_VERSIONS)}")
        return cls(soc, "linux", glibc[0] if glibc else DEFAULT_GLIBC)

    def __str__(self) -> str:
        return f"{self.soc}:{self.os}" + ("" if self.glibc in (None, DEFAULT_GLIBC) else f":{self.glibc}")


def _bad_spec(text: str, reason: str) -> Problem:
    return problem(
        "bad-virtual-board",
        "request",
        f"{text!r} does not describe a virtual board: {reason}.",
        "Write it like arm64:linux or SM8650:android, or like arm64:linux:2.17 for a board with an old glibc.",
    )
