"""Installs conda-forge packages: conda_installer.py PREFIX CACHE FILES_FROM SPEC...

It is a program of its own because py-rattler can abort an interpreter that is shutting down.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler

_CHANNELS = ["conda-forge"]


async def _records(specs: list[str], files_from: str, gateway: rattler.Gateway) -> list[rattler.RepoDataRecord]:
    if not files_from:
        return await rattler.solve(_CHANNELS, specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect())
    records = []
    for spec in specs:
        by_platform = await gateway.query(_CHANNELS, [rattler.Subdir(files_from), "noarch"], [spec], recursive=False)
        builds = [record for found in by_platform for record in found]
        if not builds:
            raise LookupError(f"conda-forge has no {spec} for {files_from}")
        records.append(max(builds, key=lambda record: (record.version, record.build_number)))
    return records


async def _install(prefix: Path, cache: Path, files_from: str, specs: list[str]) -> None:
    print("Resolving", ", ".join(specs), flush=True)
    records = await _records(specs, files_from, rattler.Gateway(cache_dir=cache / "index"))
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Fetching {len(records)} packages ({megabytes:.0f} MB)", flush=True)
    await rattler.install(records, target_prefix=prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(_install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4:]))
    except Exception as error:
        print(f"{type(error).__name__}: {error}", flush=True)
        status = 1
    os._exit(status)
