"""Reads the pins of pip's toolkits, which people write, and their locks, which bin/lock makes from them."""

import functools
import re
from pathlib import Path

PINS = Path(__file__).with_name("pins")
LOCKS = Path(__file__).with_name("locks") / "pip"


def pins_file(name: str) -> Path:
    return PINS / f"{name}.txt"


def read(file: Path) -> dict[str, list[str]]:
    """Each `name==version` of a requirements file, spelled as `normalized` does, with its `--hash` options."""
    lines = [line.partition("#")[0].split() for line in file.read_text().replace("\\\n", " ").splitlines()]
    return {normalized(words[0]): [word for word in words if word.startswith("--hash=")] for words in lines if words}


def normalized(pin: str) -> str:
    name, separator, version = pin.partition("==")
    return re.sub(r"[-_.]+", "-", name).lower() + separator + version


def is_on_pypi(pin: str) -> bool:
    """PyPI takes no local version, such as PyTorch's `+cpu`, so the locks have no hashes for one."""
    return "+" not in pin


def hashes_of(pin: str) -> list[str]:
    """Looks in every lock, since a wheel that one toolkit installs may be one that another only unpacks."""
    return _all_locks().get(normalized(pin), [])


@functools.cache
def _all_locks() -> dict[str, list[str]]:
    return {pin: hashes for file in sorted(LOCKS.glob("*.txt")) for pin, hashes in read(file).items()}
