"""What this machine has ready, what it will install on first use, and what it lacks."""

import platform
import shutil
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from edgeweb.core import environment, formats
from edgeweb.core.units import format_size
from workers.backends import registry
from workers.backends.base import Backend
from workers.devices import virtual
from workers.formats import routes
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
    checks += [_installable(f"{name} files", list(_toolkits_for(name))) for name in FORMATS]
    checks.append(_installable("virtual boards", virtual.toolkits()))
    return Checks(ok=all(check.status != "missing" for check in checks), checks=checks)


def install(names: Sequence[str], context: Context, *, boards: bool) -> None:
    """Takes backends and formats. With no names, and no boards, installs for every backend's own formats."""
    toolkits = [
        toolkit
        for name in names or ([] if boards else registry.BACKENDS)
        for toolkit in (_toolkits_for(name) if name in FORMATS else _toolkits_of(registry.require(name)))
    ]
    BUBBLEWRAP.ensure(context)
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


def _toolkits_for(format: str) -> Iterator[Toolkit]:
    """To open such an upload, and to convert it for any backend."""
    yield FORMATS[format].toolkit
    for backend in registry.BACKENDS.values():
        yield from (step.toolkit for step in routes.routes_to(backend.describe().formats).get(format, ()))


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
        risky = ", ".join(formats.name_of(name) for name, format in FORMATS.items() if format.carries_code)
        treated = (
            f"run unconfined, since {sandbox.OPT_IN} is set" if environment.flag(sandbox.OPT_IN) else "are refused"
        )
        return Check(
            name="sandbox",
            status="warning",
            detail=f"None can start ({obstacle}). There are no virtual boards, and files that can carry code "
            f"({risky}) {treated}.",
            fix=f"{sandbox.FIX} {sandbox.OPT_IN}=1 accepts such files without one.",
        )
    return Check(name="sandbox", status="ready", detail=str(BUBBLEWRAP.present()))


def _redis() -> Check:
    if program := REDIS.present():
        return Check(name="redis", status="ready", detail=str(program))
    return _installable("redis", [REDIS.toolkit])
