"""A sandboxed program that turns uploaded arrays into samples."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from edgeweb.core.findings import problem
from edgeweb.core.signatures import TensorSpec
from workers.frameworks import tensors
from workers.frameworks.messages import INPUTS
from workers.frameworks.tensors import Array
from workers.samples import matching


class ReadOrder(BaseModel):
    files: list[tuple[str, Path]]  # With the name that the user knows it by.
    specs: list[TensorSpec]


class Read(BaseModel):
    count: int


def read(order: ReadOrder) -> Read:
    arrays = {key: array for name, path in order.files for key, array in _arrays(name, path).items()}
    samples = matching.to_samples(arrays, order.specs)
    tensors.write(Path(INPUTS), samples)
    return Read(count=len(samples))


def _arrays(name: str, path: Path) -> dict[str, Array]:
    try:
        loaded = np.load(path, allow_pickle=False)
        return {Path(name).stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise problem(
            "bad-inputs",
            "request",
            f"{name} is not a NumPy file of numeric arrays.",
            "Write it with numpy.savez(file, input_name=array).",
        ) from error
