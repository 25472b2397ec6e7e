"""What a native file needs from the system that it runs on."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

from edgeweb.common.units import version_key

HEXAGON = "hexagon"
GLIBC, ANDROID = "glibc", "Android's C library"

_ABIS = {"EM_AARCH64": "aarch64", "EM_X86_64": "x86_64", "EM_ARM": "armv7l", "EM_386": "i686", "EM_QDSP6": HEXAGON}


class Damaged(Exception):
    """The file begins as an ELF file does, and is not a whole one."""


@dataclass(frozen=True)
class Elf:
    abi: str
    bits: int
    flags: int
    interpreter: str
    libraries: list[str]
    soname: str
    search_path: list[str]
    is_for_android: bool
    alignment: int  # The least of its segments'.
    offsets: list[int]  # How far each segment's address is from its place in the file.
    # The newest symbol version that it needs and that it defines, by family: GLIBC, GLIBCXX.
    needs: dict[str, str]
    defines: dict[str, str]

    @property
    def libc(self) -> str:
        """Empty if the file does not say."""
        if self.is_for_android or self.interpreter.startswith("/system/bin/linker"):
            return ANDROID
        return GLIBC if "libc.so.6" in self.libraries or "GLIBC" in self.needs else ""

    @property
    def hexagon(self) -> int | None:
        """The Hexagon version that the file is for. The flags hold its digits in hex: 0x73 for v73."""
        digits = f"{self.flags & 0xFF:x}"
        return int(digits) if self.abi == HEXAGON and digits.isdigit() and int(digits) >= 60 else None


@functools.lru_cache(maxsize=256)
def read(path: Path) -> Elf | None:
    """Describes an ELF file, or returns None for any other kind. Caches and toolkits never change, so it is cached."""
    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return None
        try:
            return _describe(ELFFile(file), path.stat().st_size)
        except (ELFError, ConstructError, ValueError, OverflowError, OSError, AssertionError, StopIteration) as error:
            raise Damaged from error


def abi_of(path: Path) -> str | None:
    """Returns the ABI of a file, or None if it is unreadable or not ELF, as an administrator's file may be."""
    try:
        with path.open("rb") as file:
            return _ABIS.get(ELFFile(file)["e_machine"])
    except (OSError, ELFError):
        return None


def undefined_symbols(path: Path) -> list[str]:
    with path.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        return [symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"]


def place_of(path: Path, symbol: str) -> int | None:
    """Returns the file offset of an exported array."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        table = elf.get_section_by_name(".dynsym")
        found = table and table.get_symbol_by_name(symbol)
        return next(elf.address_offsets(found[0]["st_value"]), None) if found else None


def _describe(elf: Any, size: int) -> Elf:
    loaded = list(elf.iter_segments("PT_LOAD"))
    if any(segment["p_offset"] + segment["p_filesz"] > size for segment in loaded):
        raise Damaged
    tags = [tag for segment in elf.iter_segments("PT_DYNAMIC") for tag in segment.iter_tags()]
    notes = (note for segment in elf.iter_segments("PT_NOTE") for note in segment.iter_notes())
    needed = [
        version.name
        for section in elf.iter_sections("SHT_GNU_verneed")
        for _, versions in section.iter_versions()
        for version in versions
    ]
    defined = [
        next(versions).name
        for section in elf.iter_sections("SHT_GNU_verdef")
        for _, versions in section.iter_versions()
    ]

    def values(*names: str) -> list[str]:
        return [getattr(tag, name) for tag in tags for name in names if hasattr(tag, name)]

    return Elf(
        abi=_ABIS.get(elf["e_machine"], str(elf["e_machine"])),
        bits=elf.elfclass,
        flags=elf["e_flags"],
        interpreter="".join(segment.get_interp_name() for segment in elf.iter_segments("PT_INTERP")),
        libraries=values("needed"),
        soname="".join(values("soname")),
        search_path=[folder for path in values("runpath", "rpath") for folder in path.split(":")],
        is_for_android="LIBC" in needed or any(note["n_name"] == "Android" for note in notes),
        alignment=min((segment["p_align"] for segment in loaded), default=0),
        offsets=[segment["p_vaddr"] - segment["p_offset"] for segment in loaded],
        needs=_newest(needed),
        defines=_newest(defined),
    )


def _newest(names: list[str]) -> dict[str, str]:
    versions = [name.partition("_")[::2] for name in sorted(names, key=version_key)]
    return {family: version for family, version in versions if family in ("GLIBC", "GLIBCXX") and version[:1].isdigit()}
