"""A sandboxed program that turns uploaded arrays and images into samples."""

import contextlib
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np
from pydantic import BaseModel

from edgeweb.common.findings import Problem, problem
from edgeweb.common.units import natural_key, plural
from edgeweb.modelfiles import shapes, sniffing
from edgeweb.modelfiles.signatures import TensorSpec
from workers.exchange import tensors
from workers.exchange.messages import INPUTS
from workers.exchange.tensors import Array
from workers.samples import image_files, images, matching
from workers.sandbox.archives import Bounds, Member, Unpacker

_NPY = b"\x93NUMPY"
_DEEPEST_NESTING = 3
_MOST_NAMED = 5


class ReadRequest(BaseModel):
    files: list[tuple[str, Path]]  # With the name that the user knows it by.
    specs: list[TensorSpec]
    bounds: Bounds
    role: str = "input"
    preprocess: str = ""
    regroup: bool = False  # Whether rows may be dealt into batches of the size that the specs have.
    zero_if_absent: list[str] = []


class Read(BaseModel):
    count: int
    names: list[str]  # Of the tensors in each sample. Expected outputs may be given for only some.
    notes: list[str]


@dataclass
class _Contents:
    arrays: dict[str, list[Array]] = field(default_factory=dict)
    loose: set[str] = field(default_factory=set)  # Arrays that have only their file's name.
    pictures: list[tuple[str, Path]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def read(request: ReadRequest) -> Read:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return _read(request, Path(scratch))
    except Problem as refusal:
        # The refusals that a model's upload shares with this one blame the model.
        raise Problem(*(each.model_copy(update={"owner": "request"}) for each in refusal.findings)) from refusal


def _read(request: ReadRequest, scratch: Path) -> Read:
    uploaded = [Member(name, path) for name, path in request.files if not sniffing.is_litter(name)]
    unpacker, contents = Unpacker(scratch, request.bounds, uploaded), _Contents()
    for member in uploaded:
        _gather(member, unpacker, contents, depth=0)
    if contents.pictures and len(request.specs) == 1:
        _leave_out_labels(contents)

    wanted = [spec for spec in request.specs if spec.name not in request.zero_if_absent]
    named = matching.by_tensor(contents.arrays, request.specs)
    strays = [key for key in named if key not in {spec.name for spec in request.specs}]
    absent = [spec for spec in wanted if spec.name not in named]
    notes: list[str] = []
    if contents.pictures:
        spec = _input_for_images(absent, request.role)
        named[spec.name], notes = images.to_arrays(contents.pictures, spec, request.preprocess)
    elif len(wanted) == len(absent) == 1 and strays and (_are_a_series(strays) or contents.loose >= set(strays)):
        named[wanted[0].name] = [array for key in strays for array in named.pop(key)]

    for spec in request.specs:
        if spec.name in request.zero_if_absent and spec.name not in named:
            named[spec.name] = [np.zeros(shapes.complete([spec], request.specs)[spec.name], spec.concrete_dtype)]
    given = [spec for spec in request.specs if spec.name in named]
    specs = given if request.role == "output" and given and not strays else request.specs
    samples = matching.to_samples(named, specs, request.role, regroup=request.regroup)
    tensors.write(Path(INPUTS), samples)
    if left := contents.left_out:
        names = ", ".join(left[:_MOST_NAMED]) + (", ..." if len(left) > _MOST_NAMED else "")
        notes.append(f"Left out {plural(len(left), 'file')} in which there is no sample: {names}.")
    return Read(count=len(samples), names=[spec.name for spec in specs], notes=notes)


def _gather(member: Member, unpacker: Unpacker, contents: _Contents, depth: int) -> None:
    kind = sniffing.container_of(member.path)
    if kind == "zip" and _is_npz(unpacker.names_in_zip(member)):
        with _as_numpy(member), np.load(member.path, allow_pickle=False) as arrays:
            keys = [name.removesuffix(".npy") for name in arrays.zip.namelist() if name.endswith(".npy")]
            _add(contents, {key: arrays[key] for key in sorted(keys, key=natural_key) if not sniffing.is_litter(key)})
    elif kind and depth >= _DEEPEST_NESTING:
        cause = f"{member.name} is an archive within {_DEEPEST_NESTING} others."
        raise problem("bad-inputs", "request", cause, "Unpack it, or leave it out.")
    elif kind:
        for inner in sorted(unpacker.unpack(member), key=lambda inner: natural_key(inner.name)):
            _gather(inner, unpacker, contents, depth + 1)
    elif _starts_with(member.path, _NPY):
        with _as_numpy(member):
            _add(contents, {(stem := PurePosixPath(member.name).stem): np.load(member.path, allow_pickle=False)})
        contents.loose.add(stem)
    elif image_files.is_image(member.path, member.name):
        contents.pictures.append((member.name, member.path))
    elif (depth or "/" in member.name) and not member.name.lower().endswith((".npy", ".npz")):
        contents.left_out.append(member.name)
    else:
        raise _unreadable(member)


def _add(contents: _Contents, arrays: Mapping[str, Array]) -> None:
    for key, array in arrays.items():
        contents.arrays.setdefault(key, []).append(array)


def _leave_out_labels(contents: _Contents) -> None:
    """Drops arrays with too few axes to be images, such as labels, that came with images for a model's only input."""
    for key in [key for key, held in contents.arrays.items() if all(array.ndim <= 2 for array in held)]:
        del contents.arrays[key]
        contents.left_out.append(key)


def _is_npz(names: list[str]) -> bool:
    return all(name.endswith((".npy", "/")) or sniffing.is_litter(name) for name in names)


def _are_a_series(names: list[str]) -> bool:
    """Whether the names differ only in their numbers, like `frame1` and `frame2`."""
    return len({re.sub(r"\d+", "", name) for name in names}) == 1


def _input_for_images(absent: list[TensorSpec], role: str) -> TensorSpec:
    fitting = [spec for spec in absent if images.takes_images(spec)]
    if len(fitting) != 1:
        found = "Several" if fitting else "None"
        cause = f"{found} of the model's {role}s that lack an array could take an image."
        raise problem("no-image-input", "request", cause, "Preprocess the images yourself, and give arrays in a .npz.")
    return fitting[0]


def _starts_with(path: Path, prefix: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix


@contextlib.contextmanager
def _as_numpy(member: Member) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, OSError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise _unreadable(member, str(error)[:300]) from error


def _unreadable(member: Member, *evidence: str) -> Problem:
    cause = f"{member.name} is neither a whole NumPy file of numeric arrays nor an image."
    return problem("bad-inputs", "request", cause, "Write it with numpy.savez(file, input_name=array).", evidence)
