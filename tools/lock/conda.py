"""Locks the conda-forge toolkits with py-rattler, for each kind of worker."""

import json
from typing import Any

import rattler
from rattler.exceptions import SolverError

from edgeweb.common import environment
from workers.toolkits import conda
from workers.toolkits.conda import CondaToolkit
from workers.toolkits.conda_installer import CHANNEL

# The oldest system that a lock must suit, whatever the machine that makes it. The frameworks' wheels need this glibc.
_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}
# Other platforms may stay unlocked: conda-forge, or a mirror of it, does not have every package for them.
_REQUIRED = conda.CONDA_PLATFORMS["x86_64"]


async def lock_toolkits(*, upgrade: bool) -> None:
    gateway = rattler.Gateway(cache_dir=environment.toolkits() / "conda-cache" / "index")
    conda.LOCKS.mkdir(parents=True, exist_ok=True)
    toolkits = conda.all_toolkits()
    for toolkit in toolkits:
        await _lock(toolkit, gateway, upgrade=upgrade)
    for lock in set(conda.LOCKS.glob("*.json")) - {toolkit.lock for toolkit in toolkits}:
        lock.unlink()


async def _lock(toolkit: CondaToolkit, gateway: rattler.Gateway, *, upgrade: bool) -> None:
    print(f"Locking {toolkit.name}", flush=True)
    earlier = json.loads(toolkit.lock.read_text()) if toolkit.lock.exists() else {}
    platforms = earlier["platforms"] if earlier.get("specs") == toolkit.specs else {}
    for subdir in [toolkit.files_from] if toolkit.files_from else conda.CONDA_PLATFORMS.values():
        if subdir in platforms and not upgrade:
            continue
        try:
            records = await (_newest if toolkit.files_from else _solve)(toolkit.specs, subdir, gateway)
        except SolverError as error:
            if subdir == _REQUIRED:
                raise
            print(f"  Not resolved for {subdir}: {str(error).splitlines()[0]}", flush=True)
        else:
            platforms[subdir] = sorted(map(_entry, records), key=lambda entry: entry["file"])
    toolkit.lock.write_text(_text(toolkit.specs, platforms))


async def _solve(specs: list[str], subdir: str, gateway: rattler.Gateway) -> list[rattler.RepoDataRecord]:
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in _SYSTEM.items()
    ]
    subdirs = [rattler.Subdir(subdir), rattler.Subdir("noarch")]
    return await rattler.solve([CHANNEL], specs, gateway=gateway, platforms=subdirs, virtual_packages=system)


async def _newest(specs: list[str], subdir: str, gateway: rattler.Gateway) -> list[rattler.RepoDataRecord]:
    """Without their dependencies."""
    records = []
    for spec in specs:
        by_subdir = await gateway.query([CHANNEL], [rattler.Subdir(subdir), "noarch"], [spec], recursive=False)
        builds = [record for found in by_subdir for record in found]
        if not builds:
            raise LookupError(f"conda-forge has no {spec} for {subdir}")
        records.append(max(builds, key=lambda record: (record.version, record.build_number)))
    return records


def _entry(record: rattler.RepoDataRecord) -> dict[str, Any]:
    if not record.sha256:
        raise LookupError(f"conda-forge gives no SHA-256 for {record.file_name}")
    return {
        "file": record.file_name,
        "subdir": str(record.subdir),
        "sha256": record.sha256.hex(),
        "size": record.size,
        "license": record.license,
        # Their names decide the order of installing.
        "depends": sorted({spec.split()[0] for spec in record.depends if not spec.startswith("__")}),
        **({"noarch": "python"} if record.noarch.python else {}),
    }


def _text(specs: list[str], platforms: dict[str, list[dict[str, Any]]]) -> str:
    """JSON with one package on a line, so that a diff shows which ones changed."""
    lists = [
        f'    "{subdir}": [\n' + ",\n".join(f"      {json.dumps(entry)}" for entry in entries) + "\n    ]"
        for subdir, entries in sorted(platforms.items())
    ]
    return f'{{\n  "specs": {json.dumps(specs)},\n  "platforms": {{\n' + ",\n".join(lists) + "\n  }\n}\n"
