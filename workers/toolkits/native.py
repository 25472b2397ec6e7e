import shutil
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common.variables import Variable
from workers.host.context import Context
from workers.toolkits.conda import CondaToolkit


@dataclass(frozen=True)
class NativeProgram:
    """A program that is taken from the worker's settings, else from the host, else from a toolkit."""

    command: str
    setting: Variable[Path | None]
    toolkit: CondaToolkit
    other_commands: tuple[str, ...] = ()  # Programs of the host's that do the same job.

    def present(self) -> Path | None:
        if chosen := self.setting.value:
            return chosen
        for found in filter(None, map(shutil.which, (self.command, *self.other_commands))):
            if self.suits(Path(found)):
                return Path(found)
        return self.toolkit.folder / "bin" / self.command if self.toolkit.installed else None

    def suits(self, program: Path) -> bool:
        """Whether the host's own copy is good enough."""
        return True

    def ensure(self, context: Context) -> Path:
        return self.present() or self.toolkit.ensure(context) / "bin" / self.command
