"""Reduces a profile of several runs to one time for each operator."""

import statistics
from collections.abc import Iterable, Mapping

from edgeweb.protocol.results import OperatorTime

# Milliseconds, by an operator's name and type. The type is empty where a profile gives none.
Times = Mapping[tuple[str, str], float]


def warm_medians(runs: Iterable[Times]) -> list[OperatorTime]:
    """Returns each operator's median time. The first run allocates memory, so it counts only if it is the only one."""
    filled = [run for run in runs if run]
    warm = filled[1:] or filled
    return [
        OperatorTime(name=name, type=kind, ms=statistics.median(run.get((name, kind), 0) for run in warm), share=0)
        for name, kind in {operator for run in warm for operator in run}
    ]
