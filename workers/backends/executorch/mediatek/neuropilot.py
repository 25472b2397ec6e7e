"""Finds the NeuroPilot Express SDK's files: two compiler wheels, and a header and two libraries for the phone."""

import sys
from pathlib import Path

from edgeweb.common.units import version_key
from workers.backends.runtime import Libraries
from workers.frameworks import toolkits
from workers.host.supplies import PathSetting
from workers.toolkits.python import PythonToolkit
from workers.toolkits.supplied import SuppliedFiles

SDK = PathSetting(
    "EDGEWEB_NEUROPILOT_SDK",
    "NeuroPilot SDK",
    "**/mtk_converter*.whl",
    "Download the NeuroPilot Express SDK from MediaTek's NeuroPilot portal",
    ("MEDIATEK_SDK_ROOT",),
)
HEADER = "NeuronAdapter.h"

_LIBRARIES = ("libneuronusdk_adapter.mtk.so", "libneuron_buffer_allocator.so")
_SELF_TEST_FIX = "Check that the SDK's two wheels are whole and of one release. The lines below name what they lack."


def compiler() -> PythonToolkit:
    """Returns the toolkit with MediaTek's converter, for whichever Python the SDK has wheels for."""
    # The worker's own Python saves a second PyTorch.
    for tag, base in (
        (f"cp3{sys.version_info.minor}", toolkits.EXECUTORCH),
        ("cp310", toolkits.EXECUTORCH_ON_PYTHON_3_10),
    ):
        found = [_newest(f"{name}*-{tag}-*.whl", f"{name}*-py3-*.whl") for name in ("mtk_converter", "mtk_neuron")]
        if all(found):
            return _with(tuple(filter(None, found)), base)
    fix = "Supply the SDK's mtk_converter and mtk_neuron wheels for Python 3.10."
    raise SDK.wrong(f"{SDK.require()}, which has no pair of wheels for Python 3.10", fix=fix)


def _with(wheels: tuple[Path, ...], base: PythonToolkit) -> PythonToolkit:
    return PythonToolkit(
        "neuropilot",
        (),
        "import executorch.backends.mediatek",
        base,
        wheels=wheels,
        interpreter=base.interpreter,
        self_test_fix=_SELF_TEST_FIX,
    )


def device_libraries() -> Libraries:
    toolkit = SuppliedFiles("neuropilot-android", {name: require(name) for name in _LIBRARIES})
    return Libraries(toolkit, licensed_from="the NeuroPilot Express SDK")


def require(name: str) -> Path:
    if found := _newest(name):
        return found
    raise SDK.wrong(f"{SDK.require()}, which has no {name}")


def _newest(*patterns: str) -> Path | None:
    found = [path for pattern in patterns for path in SDK.require().rglob(pattern)]
    return max(found, key=lambda path: (version_key(path.name), path), default=None)
