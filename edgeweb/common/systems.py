"""The systems that a device may run. It stands apart from the SoC catalogue, which Python 3.10 cannot read."""

from typing import Literal

OperatingSystem = Literal["android", "linux"]
