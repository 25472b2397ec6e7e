"""Provides an ONNX Runtime with QNN: from the wheels, or from the administrator's build or source tree."""

import dataclasses
from pathlib import Path

from edgeweb.protocol.devices import Platform
from workers.backends.base import Destination
from workers.backends.onnxruntime import runtimes
from workers.backends.onnxruntime.qnn import plugin
from workers.backends.onnxruntime.runtimes import LIBRARY, OWN
from workers.backends.qualcomm import sdks
from workers.backends.qualcomm.sdks import Sdk
from workers.backends.runtime import LIBRARIES, Libraries, Runtime
from workers.host.supplies import require_all
from workers.toolchains import choice
from workers.toolkits.supplied import mentions

_AS_PLUGIN = ("plugin", f"{LIBRARIES}/{plugin.LIBRARY}")
_BUILT_IN = ("provider", "QNN")
_QNN_MARK, _PLUGIN_MARK = "QnnInterface_getProviders", "CreateEpFactories"


def runtime(destination: Destination, sdk: Sdk) -> Runtime:
    platform = destination.platform
    if destination.place == "simulator":
        return _from_wheels(destination, sdk)
    # With no board to ask, assume an old glibc if the administrator has supplied the source.
    may_be_recent = platform.libc == "unknown" and not (sdk.folder and OWN.source.find(sdk.name))
    has_wheels = platform.os == "linux" and (sdks.has_recent_glibc(platform) or may_be_recent)
    # The team will ship the administrator's own build, but that cannot be paired with the wheel's SDK.
    if has_wheels and not (sdk.folder and OWN.prebuilt("linux").find(sdk.name)):
        return _from_wheels(destination, sdk)
    require_all(sdk.require_folder, lambda: choice.for_system(platform), lambda: _require_some(platform, sdk))
    return _prebuilt(platform, sdk) or _from_source(platform, sdk)


def _require_some(platform: Platform, sdk: Sdk) -> None:
    if not (_libraries_with_qnn(platform, sdk) or OWN.source.find(sdk.name)):
        raise OWN.absent("QNN", platform.os, runtimes.VERSION)


def _from_wheels(destination: Destination, sdk: Sdk) -> Runtime:
    base = runtimes.from_wheel(dataclasses.replace(destination, operator_libraries=()))
    return dataclasses.replace(
        base,
        libraries=[*base.libraries, Libraries(plugin.wheel(sdk, destination.platform.abi))],
        versions={**base.versions, "onnxruntime-qnn": plugin.release_for(sdk)},
        settings=[*base.settings, _AS_PLUGIN],
    )


def _libraries_with_qnn(platform: Platform, sdk: Sdk) -> list[Path]:
    """Returns the prebuilt runtime library and any provider libraries that it needs. Empty for a build without QNN."""
    cores = OWN.library(LIBRARY, platform, sdk.name)
    if built_in := [core for core in cores if mentions(core, _QNN_MARK)]:
        return built_in[:1]
    providers = OWN.optional_library(plugin.LIBRARY, platform, sdk.name)[:1]
    bridge = OWN.optional_library("libonnxruntime_providers_shared.so", platform, sdk.name)[:1]
    return [cores[0], *providers, *bridge] if cores and providers else []


def _prebuilt(platform: Platform, sdk: Sdk) -> Runtime | None:
    if not (libraries := _libraries_with_qnn(platform, sdk)):
        return None
    core, *providers = libraries
    base = runtimes.from_prebuilt(platform, core, providers)
    is_plugin = providers and mentions(providers[0], _PLUGIN_MARK)
    return dataclasses.replace(base, settings=[*base.settings, _AS_PLUGIN if is_plugin else _BUILT_IN])


def _from_source(platform: Platform, sdk: Sdk) -> Runtime:
    root = sdk.require_folder()
    options = ["-Donnxruntime_USE_QNN=ON", "-Donnxruntime_BUILD_QNN_EP_STATIC_LIB=ON", f"-Donnxruntime_QNN_HOME={root}"]
    base = runtimes.from_source(platform, sdk.name, options, _QNN_MARK, [root / "sdk.yaml"])
    return dataclasses.replace(base, settings=[*base.settings, _BUILT_IN])
