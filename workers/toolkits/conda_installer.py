"""Installs conda-forge packages: conda_installer.py PREFIX CACHE REQUEST

REQUEST is a JSON file with the `packages` of a lock, and the `specs` to resolve if there are none. Either way,
py-rattler refuses a file that does not have the SHA-256 of its record.

It is a program of its own because py-rattler can abort an interpreter that is shutting down.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler

CHANNEL = "conda-forge"


def record_of(package: dict[str, Any]) -> rattler.RepoDataRecord:
    """Makes a package record from an entry of a lock, so that the channel's index need not be fetched."""
    file, subdir = package["file"], package["subdir"]
    name, version, build = file.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    record = rattler.PackageRecord(
        name,
        version,
        rattler.BuildString(build),
        build_number=0,  # Only a solver reads it.
        subdir=subdir,
        noarch=package.get("noarch"),
        depends=package["depends"],
        sha256=bytes.fromhex(package["sha256"]),
        size=package["size"],
    )
    channel = rattler.Channel(CHANNEL).base_url
    return rattler.RepoDataRecord(record, file, f"{channel}{subdir}/{file}", channel)


async def _install(prefix: Path, cache: Path, request: dict[str, Any]) -> None:
    records = [record_of(package) for package in request["packages"]]
    if not records:
        print("Resolving", ", ".join(request["specs"]), flush=True)
        gateway, machine = rattler.Gateway(cache_dir=cache / "index"), rattler.VirtualPackage.detect()
        records = await rattler.solve([CHANNEL], request["specs"], gateway=gateway, virtual_packages=machine)
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Fetching {len(records)} packages ({megabytes:.0f} MB)", flush=True)
    await rattler.install(records, target_prefix=prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(_install(Path(sys.argv[1]), Path(sys.argv[2]), json.loads(Path(sys.argv[3]).read_text())))
    except Exception as error:
        print(f"{type(error).__name__}: {error}", flush=True)
        status = 1
    os._exit(status)
