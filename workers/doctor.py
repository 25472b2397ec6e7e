"""What this machine has ready, what it will install on first use, and what it lacks."""

import platform
import shutil
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from edgeweb.core import environment
from edgeweb.core.units import format_size
from workers.backends import registry
from workers.backends.base import Backend
from workers.devices import virtual
from workers.formats.registry import FORMATS
from workers.host import sandbox
from workers.host.context import Context
from workers.host.toolkits.base import Toolkit
from workers.host.toolkits.programs import BUBBLEWRAP, REDIS
from workers.toolchains import gcc, glibc

_DEVICE_ABI = "aarch64"
_COMFORTABLE_BYTES = 5_000_000_000


class Check(BaseModel):
    name: str
    status: Literal["ready", "on first use", "warning", "missing"]
    detail: str
    fix: str = ""


class Checks(BaseModel):
    ok: bool
    checks: list[Check]

    def __str__(self) -> str:
        width = max(len(check.name) for check in self.checks)
        lines = []
        for check in self.checks:
            lines.append(f"{check.name:{width}}  {check.status:12}  {check.detail}")
            if check.fix:
                lines.append(f"{'':{width}}  {'':12}  Fix: {check.fix}")
        return "\n".join(lines)


def examine(context: Context) -> Checks:
    checks = [_machine(), _space(), _sandbox(context), _redis()]
    checks += [_installable(name, list(_toolkits_of(backend))) for name, backend in registry.BACKENDS.items()]
    checks.append(_installable("virtual boards", virtual.toolkits()))
    return Checks(ok=all(check.status != "missing" for check in checks), checks=checks)


def install(names: Sequence[str], context: Context, *, boards: bool) -> None:
    """With no names, and no boards, installs for every backend."""
    backends = [registry.require(name) for name in names or ([] if boards else registry.BACKENDS)]
    BUBBLEWRAP.ensure(context)
    toolkits = [toolkit for backend in backends for toolkit in _toolkits_of(backend)]
    for toolkit in [*toolkits, *(virtual.toolkits() if boards else [])]:
        toolkit.ensure(context)
    context.log(f"All is installed in {environment.toolkits()}")


def _toolkits_of(backend: Backend) -> Iterator[Toolkit]:
    """For its own formats, on this machine and on arm64 devices."""
    yield from (FORMATS[name].toolkit for name in backend.describe().formats)
    yield from filter(None, [backend.exporter.toolkit])
    for abi in dict.fromkeys([platform.machine(), _DEVICE_ABI]):
        if abi in gcc.CONDA_PLATFORMS:
            yield from backend.runtime(abi).toolkits
            if abi == _DEVICE_ABI or not gcc.host_compiler():
                yield gcc.cross_toolkit(abi)
    yield glibc.toolkit(_DEVICE_ABI)


def _installable(name: str, toolkits: Sequence[Toolkit]) -> Check:
    if absent := sorted({toolkit.name for toolkit in toolkits if not toolkit.installed}):
        return Check(name=name, status="on first use", detail=f"Installs {', '.join(absent)}")
    return Check(name=name, status="ready", detail="Its toolkits are installed")


def _machine() -> Check:
    library, version = platform.libc_ver()
    detail = f"{platform.system()} {platform.machine()}, {library} {version}, Python {platform.python_version()}"
    if library == "glibc" and platform.machine() in gcc.CONDA_PLATFORMS:
        return Check(name="machine", status="ready", detail=detail)
    fix = "Run the worker on x86-64 or arm64 Linux with glibc."
    return Check(name="machine", status="missing", detail=detail, fix=fix)


def _space() -> Check:
    folder = environment.toolkits()
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    detail = f"{format_size(free)} free for {folder}"
    if free >= _COMFORTABLE_BYTES:
        return Check(name="disk", status="ready", detail=detail)
    return Check(name="disk", status="warning", detail=detail, fix="Free some space, or set EDGEWEB_TOOLKITS.")


def _sandbox(context: Context) -> Check:
    if obstacle := sandbox.obstacle(context):
        return Check(
            name="sandbox",
            status="warning",
            detail=f"None can start, so uploads are opened unconfined and there are no virtual boards: {obstacle}",
            fix="Allow unprivileged user namespaces, or install the system's bubblewrap package.",
        )
    return Check(name="sandbox", status="ready", detail=str(BUBBLEWRAP.present()))


def _redis() -> Check:
    if program := REDIS.present():
        return Check(name="redis", status="ready", detail=str(program))
    return _installable("redis", [REDIS.toolkit])
