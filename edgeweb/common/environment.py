"""Reads text, secrets and paths from the environment. config.py declares the variables."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from edgeweb.common.findings import problem

HOME, TOOLKITS = "EDGEWEB_HOME", "EDGEWEB_TOOLKITS"


def home() -> Path:
    return path(HOME) or platformdirs.user_data_path("edgeweb", appauthor=False)


def toolkits() -> Path:
    return path(TOOLKITS) or platformdirs.user_cache_path("edgeweb", appauthor=False) / "toolkits"


def text(name: str) -> str:
    """Returns a variable without the byte order mark and carriage return that `NAME=$(cat FILE)` may leave in it."""
    return os.environ.get(name, "").removeprefix("\ufeff").strip()


def key(name: str) -> str:
    """Returns the variable, or else the contents of the file that NAME_FILE names. It may be any text."""
    if not (file := path(f"{name}_FILE")):
        return text(name)
    if text(name):
        raise problem("bad-setting", "setup", f"Both {name} and {name}_FILE are set.", "Unset one of them.")
    # The value is not quoted back, because it may be the secret itself, set here by mistake.
    fix = f"Set it to a file that holds {name}'s value."
    try:
        if value := file.read_text(encoding="utf-8-sig").strip():
            return value
        reason = "is empty"
    except UnicodeError:
        reason, fix = "is not UTF-8 text", "Save it as UTF-8. Windows PowerShell's `>` writes UTF-16."
    except OSError:
        reason = "cannot be read"
    raise problem("bad-setting", "setup", f"The file in {name}_FILE {reason}.", fix)


def secret(name: str) -> str:
    """Reads a secret that must be one line of printable text, such as an address with a password."""
    return _limited(name, str.isprintable)


def token(name: str) -> str:
    """Reads a secret that is sent in an HTTP header, and so must be printable ASCII."""
    return _limited(name, lambda character: "!" <= character <= "~")


def _limited(name: str, is_allowed: Callable[[str], bool]) -> str:
    value = key(name)
    for position, character in enumerate(value, 1):
        if not is_allowed(character):
            source = f"The file in {name}_FILE" if text(f"{name}_FILE") else name
            found = "a line break" if character in "\r\n" else f"the character U+{ord(character):04X}"
            cause = f"{source} has {found} at position {position}, which cannot be part of its value."
            raise problem("bad-setting", "setup", cause, "Give the value alone, as one line of UTF-8 text.")
    return value


def path(name: str) -> Path | None:
    try:
        return Path(text(name)).expanduser().resolve() if text(name) else None
    except RuntimeError:
        cause = f"The path in {name} starts with an unknown user's home, or its links form a loop."
        raise problem("bad-setting", "setup", cause, "Set it to a full path, or unset it.") from None


def paths(name: str) -> list[Path]:
    """Reads a list of paths that are separated by colons, as in PATH."""
    return [Path(part.strip()).expanduser().resolve() for part in text(name).split(":") if part.strip()]
