"""Asks a backend what it would do for a job."""

from edgeweb.common import socs
from edgeweb.protocol.devices import Platform
from workers.backends import registry
from workers.backends.base import Destination

ANDROID = Platform(os="android", abi="aarch64", libc="bionic")


def linux(glibc, glibcxx="3.4.28"):
    return Platform(os="linux", abi="aarch64", libc="glibc", libc_version=glibc, glibcxx_version=glibcxx)


def destination(backend, soc, platform, **options):
    defaults = {option.name: option.default for option in registry.require(backend).describe().options}
    return Destination(socs.require(soc), "device", platform, defaults | options)


def runtime_of(backend, soc, platform, **options):
    return registry.require(backend).runtime(destination(backend, soc, platform, **options))
