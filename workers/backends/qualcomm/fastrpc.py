"""Sets up a runtime to load code on a Hexagon DSP through FastRPC."""

import dataclasses
from collections.abc import Sequence

from edgeweb.common.systems import OperatingSystem
from workers.backends.runtime import LIBRARIES, Runtime
from workers.runner import protocol

# The DSP's loader separates by semicolons. The system's folders hold its C++ library.
DSP_FOLDERS = {
    "android": ("/vendor/dsp/cdsp", "/vendor/lib/rfsa/adsp", "/system/lib/rfsa/adsp", "/dsp"),
    "linux": ("/usr/lib/rfsa/adsp", "/usr/lib/dsp/cdsp", "/dsp"),
}
# With this file on the DSP's path, FastRPC forwards the DSP's log. Its lower levels are left out: they cost time.
_FARF = {f"{LIBRARIES}/{protocol.PROGRAM}.farf": "0x1c\n"}
_DRIVER_LOG = "adsprpc|fastrpc|cdsp|qnn|dspqueue"


def reaching_the_dsp(runtime: Runtime, system: OperatingSystem, folders: Sequence[str]) -> Runtime:
    """Adds the DSP's search path and logging to a runtime.

    `folders` are the run's folders that hold the DSP's files.
    """
    path = ";".join([*(f"{protocol.RUN_FOLDER}/{folder}" for folder in folders), *DSP_FOLDERS[system]])
    return dataclasses.replace(
        runtime,
        # Where an image sets the second, FastRPC ignores the first.
        variables={"ADSP_LIBRARY_PATH": path, "DSP_LIBRARY_PATH": path},
        texts=_FARF,
        tied_to_system=True,
        driver_log=_DRIVER_LOG,
    )
