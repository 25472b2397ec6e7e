"""Shows the deployment flow on stderr."""

import sys

from edgeweb.cli.output import terminal
from edgeweb.common.units import format_size
from edgeweb.sdk.watcher import Watcher


class OnStderr(Watcher):
    def transferring(self, verb: str, name: str, done: int, total: int) -> None:
        if done < total:
            terminal.status_line.show(f"{verb} {name}: {done / total:.0%} of {format_size(total)}")
        else:
            terminal.status_line.clear()

    def inspecting(self, progress: str) -> None:
        text = f"Inspecting the model: {progress}"
        if sys.stderr.isatty():
            terminal.status_line.show(text)
        else:
            terminal.say(text)

    def logged(self, lines: str) -> None:
        terminal.say(lines.removesuffix("\n"))

    def waiting(self, reason: str) -> None:
        terminal.say(terminal.styled(f"Waiting for {reason}", "yellow"))
