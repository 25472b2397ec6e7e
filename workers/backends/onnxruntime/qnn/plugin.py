"""Qualcomm's plugin for ONNX Runtime, in the release that suits a QNN SDK."""

import dataclasses
from pathlib import Path

from edgeweb.common.units import version_key
from workers.backends.qualcomm import htp, sdks
from workers.backends.qualcomm.sdks import Sdk
from workers.frameworks import toolkits
from workers.host.supplies import MissingRequirement, NotReady
from workers.toolkits.python import PythonToolkit, WheelToolkit

LIBRARY = "libonnxruntime_providers_qnn.so"
SETTING = "EDGEWEB_ONNXRUNTIME_QNN_VERSION"
# A release refuses any SDK older than the one that it was built with.
_RELEASES = {"2.51": "2.7.0", "2.50": "2.6.0", "2.49": sdks.WHEEL_RELEASE, "2.48": "2.4.0", "2.47": "2.3.0"}


def release_for(sdk: Sdk) -> str:
    if chosen := sdk.release_set_by(SETTING):
        return chosen
    for oldest, release in _RELEASES.items():
        if version_key(sdk.version) >= version_key(oldest):
            return release
    missing = (
        f"ONNX Runtime's QNN plugin needs the QNN SDK {min(_RELEASES)} or later, and the worker's is {sdk.version}."
    )
    raise NotReady(MissingRequirement(missing, f"Supply a newer SDK, or use --option sdk={sdks.WHEEL}."))


def wheel(sdk: Sdk, abi: str) -> WheelToolkit:
    return sdks.from_wheel("qnn-plugin", release_for(sdk), abi, [(f"onnxruntime_qnn/{LIBRARY}", LIBRARY)])


def compiler(sdk: Sdk) -> PythonToolkit:
    libraries, plugin = sdk.for_compiling(), wheel(sdk, "x86_64")
    mounts = dataclasses.replace(
        libraries,
        folders=(*libraries.folders, plugin.folder),
        variables={**libraries.variables, "EDGEWEB_QNN_PLUGIN": str(plugin.folder / LIBRARY)},
        toolkits=(*libraries.toolkits, plugin),
    )
    self_test = Path(__file__).with_name("self_test.py").read_text()
    return PythonToolkit(
        "onnxruntime-qnn", (), self_test, toolkits.ONNX, mounts=mounts, self_test_fix=htp.SELF_TEST_FIX
    )
