"""Links a model's objects with lld, which serves every target and needs none of their libraries."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path


def run(*argv: str | Path, cwd: Path | None = None) -> None:
    finished = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, errors="replace", check=False)
    if finished.returncode:
        raise RuntimeError(f"{Path(argv[0]).name} failed:\n{finished.stdout}{finished.stderr}")


def shared_library(path: Path, objects: Sequence[str | Path], needed: Sequence[str], work: Path) -> None:
    """Links `objects` into a shared library.

    Android resolves a symbol only in the libraries that are named as `needed`, so each gets an empty stub to link
    against.
    """
    linker = os.environ["EDGEWEB_LLD"]
    for name in needed:
        run(linker, "-shared", "-m", "aarch64linux", f"-soname={name}", os.devnull, "-o", work / name)
    options = (
        "-shared",
        "-z",
        "max-page-size=16384",
        "-z",
        "noexecstack",
        f"-soname={path.name}",
        "-o",
        path.absolute(),
    )
    run(linker, *options, *objects, *(work / name for name in needed), cwd=work)
