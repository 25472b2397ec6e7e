"""The part of a cache key that covers edgeweb's own source: only what making that entry can run or read.

It is worked out from the function that makes the entry, so no caller keeps a list that could fall behind.
"""

import abc
import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

from workers.cache import source_tree
from workers.cache.source_tree import PACKAGES, ROOT, is_exempt_from_keys

_OUR_FOLDERS = tuple(f"{ROOT / package}/" for package in PACKAGES)
_PLAIN = (str, bytes, int, float, type(None))


class RunsElsewhere(abc.ABC):
    """An object that runs code in another process.

    A step that uses one depends on the code that it runs, and not on the code that starts it.
    """

    @property
    @abc.abstractmethod
    def source_key(self) -> str: ...


def of_modules(*modules: str) -> str:
    return source_tree.TREE.digest(frozenset(modules))


def of_step(make: Callable[[Path], None], ingredients: object) -> list[object]:
    uses = _Uses()
    uses.add([make, ingredients])
    return [source_tree.TREE.digest(frozenset(uses.modules), frozenset(uses.paths)), sorted(uses.constants)]


class _Uses:
    """Gathers the source behind some values: the modules of their functions and classes, and the files they name."""

    def __init__(self) -> None:
        self.modules: set[str] = set()  # With all that they reach.
        self.paths: set[str] = set()  # By themselves.
        self.constants: set[str] = set()
        self._seen: dict[int, object] = {}  # It holds each value, so that no id is given out again.

    def add(self, value: object) -> None:
        if isinstance(value, _PLAIN) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        match value:
            case Path():
                if str(value).startswith(_OUR_FOLDERS):
                    self.paths.add(value.relative_to(ROOT).as_posix())
            case Mapping():
                self.add([*value.keys(), *value.values()])
            case list() | tuple() | set() | frozenset():
                for item in list(value):
                    self.add(item)
            case ModuleType():
                self._add_module(value.__name__)
            case type():
                for base in value.__mro__:
                    self._add_module(base.__module__)
            case FunctionType():
                self._add_function(value)
            case MethodType():
                self.add([value.__func__, value.__self__])
            case functools.partial():
                self.add([value.func, value.args, value.keywords])
        self._add_object(value)

    def _add_object(self, value: object) -> None:
        kind = type(value)
        if isinstance(value, RunsElsewhere):
            self.constants.add(value.source_key)
        elif _is_ours(kind.__module__) and not is_exempt_from_keys(kind.__module__):
            # Which engine or compiler a step calls is known only from the objects that it holds.
            fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
            self.add([kind, getattr(value, "__dict__", {}), *(getattr(value, field.name, None) for field in fields)])
        elif callable(value):
            self.add(getattr(value, "__wrapped__", None))

    def _add_module(self, name: str) -> None:
        if _is_ours(name):
            self.modules.add(name)

    def _add_function(self, function: FunctionType) -> None:
        held = list(_held_by(function))
        module = function.__globals__.get("__name__", "")
        if is_exempt_from_keys(module):
            self.add([value for value in held if callable(value)])  # It only wraps another function.
            return
        self.add([held, getattr(function, "__wrapped__", None)])
        names = set(_names_in(function.__code__))
        is_local = "<" in function.__qualname__  # A lambda, or a function inside another.
        if not (is_local and _is_ours(module)) or any(name == "__file__" or _is_ours(name) for name in names):
            self._add_module(module)
            return
        # A stage's module imports much that the few lines which fill an entry never use.
        self.add(Path(function.__globals__["__file__"]))
        for name in names & function.__globals__.keys():
            self._add_global(name, function.__globals__[name], module)

    def _add_global(self, name: str, value: object, module: str) -> None:
        self.add(value)
        if not (callable(value) or isinstance(value, ModuleType | RunsElsewhere)):
            try:
                self.constants.add(json.dumps([module, name, value]))
            except (TypeError, ValueError):
                self._add_module(module)  # Any of the module's imports may have gone into the value.


def _held_by(function: FunctionType) -> Iterator[object]:
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents


def _names_in(code: CodeType) -> Iterator[str]:
    """Yields the globals, attributes and imports that the code uses."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in PACKAGES
