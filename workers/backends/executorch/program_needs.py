"""Reads which delegates, operators and memory a .pte needs from its runtime, without importing ExecuTorch."""

import struct

from flatbuffers import number_types

from workers.backends.base import Compiled
from workers.frameworks.flatbuffer_tables import places, root, tables, text
from workers.preflight.contents import mapped
from workers.preflight.needs import Needs, Registry

# The slots of ExecuTorch's program.fbs: in Program, in ExecutionPlan, and in an Operator or a BackendDelegate.
_PLANS = 6
_OPERATORS, _DELEGATES, _ARENAS = 16, 18, 20
_NAME, _OVERLOAD = 4, 6
_BACKEND_FIX = (
    "Choose the backend that has this delegate. A build of your own needs its EXECUTORCH_BUILD_ option on, and its "
    "library installed."
)
_OPERATOR_FIX = (
    "Export the model without it, or with it decomposed. Or name a build of ExecuTorch that has its kernel in the "
    "worker's settings: a selective build has only the operators that it was given."
)


def read(model: Compiled) -> Needs:
    try:
        with mapped(model.path) as content:
            program = root(content)
            method = model.method or "forward"
            plan = next(each for each in tables(program, _PLANS) if text(each, _NAME) == method)
            backends = [text(each, _NAME) for each in tables(plan, _DELEGATES)]
            parts = [(text(each, _NAME), text(each, _OVERLOAD)) for each in tables(plan, _OPERATORS)]
            operators = [".".join(filter(None, each)) for each in parts]
            # The first is not an arena, and its value means nothing.
            memory = sum(plan.Get(number_types.Int64Flags, place) for place in places(plan, _ARENAS, 8)[1:])
    except (struct.error, TypeError, StopIteration):
        return _needs(None, None, 0)
    return _needs(backends, operators, max(memory, 0))


def _needs(backends: list[str] | None, operators: list[str] | None, memory: int) -> Needs:
    def registry(what: str, names: list[str] | None, fix: str) -> Registry:
        marks = None if names is None else {name: name for name in sorted(names)}
        return Registry(id=f"executorch-{what}-missing", framework="ExecuTorch", what=what, names=marks, fix=fix)

    registries = [registry("backend", backends, _BACKEND_FIX), registry("operator", operators, _OPERATOR_FIX)]
    return Needs(registries=registries, memory_bytes=memory)
