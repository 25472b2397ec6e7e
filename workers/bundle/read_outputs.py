"""Reads out/outputs.tensors, which replay.sh leaves. It is copied into each bundle, and needs only Python 3.7.

The file holds each output of the first sample in the model's order, then those of the next. A tensor is a line such
as `float32 2 1 10` (type, rank, axes), and then its little-endian bytes in row-major order. Outputs
that only carry hidden state are not in it, and the steps that edgeweb added to check that state come last.
"""

from __future__ import annotations

import argparse
import ast
import json
import math
import struct
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

# The struct module's code and NumPy's.
TYPES = {
    "float16": ("e", "<f2"),
    "float32": ("f", "<f4"),
    "float64": ("d", "<f8"),
    "bool": ("?", "|b1"),
    "int8": ("b", "|i1"),
    "int16": ("h", "<i2"),
    "int32": ("i", "<i4"),
    "int64": ("q", "<i8"),
    "uint8": ("B", "|u1"),
    "uint16": ("H", "<u2"),
    "uint32": ("I", "<u4"),
    "uint64": ("Q", "<u8"),
}
NPY_MAGIC = b"\x93NUMPY\x01\x00"
SHOWN_VALUES = 8


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    data: bytes

    def values(self, most: int = sys.maxsize) -> tuple[float, ...]:
        code = TYPES[self.dtype][0]
        return struct.unpack_from(f"<{min(most, len(self.data) // struct.calcsize('<' + code))}{code}", self.data)


def read_tensors(path: Path) -> list[Tensor]:
    tensors = []
    with path.open("rb") as file:
        for line in iter(file.readline, b""):
            dtype, _, *axes = line.decode("ascii").split()
            shape, size = tuple(map(int, axes)), struct.calcsize("<" + TYPES[dtype][0])
            for axis in shape:
                size *= axis
            tensors.append(Tensor(dtype, shape, file.read(size)))
            if len(tensors[-1].data) != size:
                raise ValueError(f"{path} ends inside a tensor")
    return tensors


def by_name(tensors: list[Tensor], names: list[str]) -> dict[str, Tensor]:
    """Groups the tensors by output name.

    As in a job's outputs.npz: samples stack on a new first axis or, if their shapes differ, become NAME/0, ...
    """
    if not tensors or len(tensors) % len(names):
        raise ValueError(f"{len(tensors)} tensors are not whole samples of {len(names)}")
    named = {}
    for index, name in enumerate(names):
        column = tensors[index :: len(names)]
        if len({(each.dtype, each.shape) for each in column}) > 1:
            named.update({f"{name}/{sample}": each for sample, each in enumerate(column)})
        else:
            shape = (len(column), *column[0].shape) if len(column) > 1 else column[0].shape
            named[name] = Tensor(column[0].dtype, shape, b"".join(each.data for each in column))
    return named


def write_npz(path: Path, named: dict[str, Tensor]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, tensor in named.items():
            header = f"{{'descr': '{TYPES[tensor.dtype][1]}', 'fortran_order': False, 'shape': {tensor.shape}}}\n"
            archive.writestr(f"{name}.npy", NPY_MAGIC + struct.pack("<H", len(header)) + header.encode() + tensor.data)


def read_npz(path: Path) -> dict[str, Tensor]:
    dtypes, start = {codes[1]: name for name, codes in TYPES.items()}, len(NPY_MAGIC) + 2
    named = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            content = archive.read(member)
            end = start + int.from_bytes(content[len(NPY_MAGIC) : start], "little")
            header = ast.literal_eval(content[start:end].decode()) if content.startswith(NPY_MAGIC) else None
            if not header or header["fortran_order"]:
                raise ValueError(f"{member} in {path} is not a plain row-major array")
            named[member[: -len(".npy")]] = Tensor(dtypes[header["descr"]], header["shape"], content[end:])
    return named


def difference(found: Tensor | None, wanted: Tensor | None) -> str:
    """Describes how two tensors differ. Empty if they are the same, bit for bit."""
    if found == wanted:
        return ""
    if found is None or wanted is None:
        return "is in only one of the two"
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"is {found.dtype} {found.shape}, and not {wanted.dtype} {wanted.shape}"
    ours, theirs = found.values(), wanted.values()
    pairs = ((ours[index], theirs[index]) for index in range(len(ours)))
    errors = [abs(one - other) for one, other in pairs if one != other and not (math.isnan(one) and math.isnan(other))]
    largest = math.nan if any(map(math.isnan, errors)) else max(errors, default=0)
    return f"differs in {len(errors)} of {len(ours)} values, by up to {largest:.3g}"


def main() -> int:
    parser = argparse.ArgumentParser(description="Shows the outputs of the last replay.")
    parser.add_argument("--npz", type=Path, help="also write them to this file, for numpy.load")
    parser.add_argument("--compare", type=Path, metavar="NPZ", help="such as the job's outputs.npz; 1 if they differ")
    options, bundle = parser.parse_args(), Path(__file__).parent
    manifest = json.loads((bundle / "manifest.json").read_bytes())
    carried = {each["output"] for each in (manifest.get("hidden_state") or {}).get("tensors", [])}
    names = [output["name"] for output in manifest["outputs"] if output["name"] not in carried]
    tensors = read_tensors(bundle / "out/outputs.tensors")
    added = manifest.get("run", {}).get("added_steps", 0) * len(names)
    found = by_name(tensors[: max(len(tensors) - added, 0)], names)
    if options.npz:
        write_npz(options.npz, found)
    if not options.compare:
        for name, tensor in found.items():
            first = tensor.values(SHOWN_VALUES + 1)
            shown = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in first[:SHOWN_VALUES]]
            print(f"{name}: {tensor.dtype} {tensor.shape}", *shown, *(["..."] if len(first) > SHOWN_VALUES else []))
        return 0
    wanted = read_npz(options.compare)
    differences = {name: difference(found.get(name), wanted.get(name)) for name in {**found, **wanted}}
    for name, words in differences.items():
        print(name, words or "is the same")
    return int(any(differences.values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, KeyError, SyntaxError, struct.error, zipfile.BadZipFile) as error:
        print(f"The outputs cannot be read: {error}", file=sys.stderr)
        sys.exit(2)
