"""Lets a runner load a library that its makers ship only as a Python extension.

Such a library names Python's symbols, and a loader refuses it unless something defines them. Its C entry points never
touch them, so the runner defines each as a block of zeros.
"""

from pathlib import Path

from workers.preflight import elf

_PYTHON = ("Py", "_Py")


def placeholders(libraries: list[Path]) -> str:
    """Returns C source that defines each Python symbol which the libraries need."""
    names = {name for library in libraries for name in elf.undefined_symbols(library) if name.startswith(_PYTHON)}
    return "".join(f"char {name}[1024];\n" for name in sorted(names))
