"""Estimates times for the NPU's operators, which QNN reports only in cycles."""

import re
from dataclasses import dataclass, field

_NODE = re.compile(r"(.+?)[: ]OpId_\d+ \(cycles\)")
_WHOLE_RUN = "Accelerator (execute) time"


@dataclass
class Run:
    """Collects the events of one inference.

    Each part of the model reports its nodes' cycles and then its total time, which is divided among them by cycles.
    """

    milliseconds: dict[tuple[str, str], float] = field(default_factory=dict)
    _cycles: dict[str, float] = field(default_factory=dict)

    def repeats(self, event: str) -> bool:
        """Whether the event belongs to the next inference."""
        node = _NODE.fullmatch(event)
        return bool(node and (node[1], "") in self.milliseconds)

    def note(self, event: str, value: float) -> None:
        if node := _NODE.fullmatch(event):
            self._cycles[node[1]] = self._cycles.get(node[1], 0) + value
        elif event.removesuffix(" (us)") == _WHOLE_RUN:
            total = sum(self._cycles.values()) or 1
            for name, cycles in self._cycles.items():
                self.milliseconds[name, ""] = self.milliseconds.get((name, ""), 0) + value / 1000 * cycles / total
            self._cycles = {}
