"""Which toolchain builds for a system."""

from edgeweb.common.units import version_key
from edgeweb.protocol.devices import Platform
from workers.toolchains import gcc, ndk, openembedded
from workers.toolchains.base import Toolchain


def for_system(platform: Platform, *, oldest_gcc: str = "") -> Toolchain:
    """Returns the toolchain for programs that link the system's own libraries. Raises NotReady."""
    if platform.os == "android":
        return ndk.require(platform.abi)
    for sdk in openembedded.supplied():
        # An SDK belongs to one image, which its glibc tells. With no device to ask, the first is taken.
        belongs = platform.libc == "unknown" or (platform.libc, platform.libc_version) == ("glibc", sdk.glibc)
        if sdk.abi == platform.abi and belongs and version_key(sdk.version) >= version_key(oldest_gcc):
            return sdk
    return gcc.cross(platform.abi)


def for_wheels(platform: Platform, *, on_this_machine: bool, needs_cxx: bool = False) -> Toolchain:
    """Returns the toolchain for runtimes from Linux wheels, which get a bundled glibc where the system has none."""
    if on_this_machine and platform.libc == "glibc":
        return gcc.native(needs_cxx=needs_cxx)
    return gcc.cross(platform.abi) if platform.os == "android" else for_system(platform)
