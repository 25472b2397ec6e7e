"""Finds what the administrator supplies by path, such as a vendor's SDK, and explains what is missing."""

import contextlib
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common import environment
from edgeweb.common.findings import Finding, Problem


@dataclass(frozen=True)
class MissingRequirement:
    missing: str
    fix: str
    setting_line: str = ""  # A line of the worker's settings.
    mistake: bool = False  # Whether a setting is wrong, and not merely absent.


class NotReady(Problem):
    """Says what the worker lacks for a backend. The status report, `doctor` and a refused job all show its text."""

    def __init__(self, *unmet: MissingRequirement) -> None:
        self.unmet = list(dict.fromkeys(unmet))
        self.missing = " ".join(requirement.missing for requirement in self.unmet)
        self.fix = " ".join(requirement.fix for requirement in self.unmet)
        super().__init__(Finding(id="backend-not-ready", owner="setup", cause=self.missing, fix=self.fix))


def require_all(*needs: Callable[[], object]) -> None:
    """Calls each of `needs`, and raises one NotReady for all that is missing, so that it can be fixed in one go."""
    unmet = []
    for need in needs:
        try:
            need()
        except NotReady as not_ready:
            unmet += not_ready.unmet
    if unmet:
        raise NotReady(*unmet)


@dataclass(frozen=True)
class PathSetting:
    """A setting that names folders. For a named QNN SDK, `SETTING_NAME` takes precedence over `SETTING`."""

    setting: str
    what: str  # Such as "Android NDK".
    marker: str  # A pattern that the right folder matches.
    source: str = ""  # The start of a sentence that says how to get it.
    usual_variables: tuple[str, ...] = ()  # The variables that the vendor's guides use. They only suggest a value.

    def setting_for(self, name: str = "") -> str:
        own = f"{self.setting}_{name.upper()}"
        return own if environment.text(own) else self.setting

    def folders(self, name: str = "") -> list[Path]:
        folders = environment.paths(self.setting_for(name))
        for folder in folders:
            if not _matches(folder, self.marker):
                reason = f"has no {self.marker.removeprefix('**/')}" if _matches(folder, "*") else "cannot be read"
                raise self.wrong(f"{folder}, which {reason}", name)
        return folders

    def find(self, name: str = "") -> Path | None:
        return next(iter(self.folders(name)), None)

    def require(self, name: str = "") -> Path:
        if folder := self.find(name):
            return folder
        fix = f"{self.source}, and set {self.setting} to its folder."
        raise NotReady(MissingRequirement(f"The worker has no {self.what}.", fix, self.setting_line))

    def wrong(self, names: str, name: str = "", fix: str = "") -> NotReady:
        setting = self.setting_for(name)
        fix = fix or f"Set {setting} to the top folder of the {self.what}."
        return NotReady(MissingRequirement(f"{setting} names {names}.", fix, mistake=True))

    @property
    def example(self) -> str:
        return f"/path/to/{self.what.lower().replace(' ', '-')}"

    @property
    def setting_line(self) -> str:
        usual = next(filter(None, map(environment.path, self.usual_variables)), None)
        return f"{self.setting}={shlex.quote(str(usual or self.example))}"


def _matches(folder: Path, pattern: str) -> bool:
    with contextlib.suppress(OSError):
        return any(folder.glob(pattern))
    return False
