"""Writes a caller's arrays and tensors as the .npz file that a job takes."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from edgeweb.common.findings import problem


def as_files(value: Any, destination: Path) -> list[Path]:
    """Returns files that hold the samples, and writes `destination` unless they are paths already.

    One sample is a dict by name, or an array or a tuple by position. Any other iterable holds several samples.
    """
    if value is None:
        return []
    samples = [value] if _is_one(value) else list(value)
    if all(isinstance(sample, str | os.PathLike) for sample in samples):
        return list(map(Path, samples))
    with zipfile.ZipFile(destination, "w") as archive:
        for number, sample in enumerate(samples):
            if not (found := list(_arrays(sample, ""))):
                cause = f"Sample {number + 1} of the {destination.stem} holds no array or tensor."
                raise problem("bad-inputs", "request", cause, "Pass NumPy arrays or PyTorch tensors.")
            for position, (name, array) in enumerate(found):
                key = name if isinstance(sample, Mapping) else f"arr_{position}"
                # Without a time stamp, the same samples are the same file, and are uploaded once.
                with archive.open(zipfile.ZipInfo(f"{key}/{number}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
    return [destination]


def _is_one(value: Any) -> bool:
    return isinstance(value, str | os.PathLike | Mapping | tuple) or hasattr(value, "__array__")


def _arrays(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yields the arrays in a nested value, with the order and dotted names that a model's nested inputs have."""
    if isinstance(value, Mapping | tuple | list):
        for key, child in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _arrays(child, f"{name}.{key}" if name else str(key))
    elif hasattr(value, "__array__"):
        yield name, np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
