"""A toolkit of Debian packages, unpacked without root and without touching the system's own apt state."""

import platform
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common.findings import Problem, problem
from edgeweb.common.units import version_key
from workers.host import commands
from workers.host.context import Context
from workers.toolkits.base import Toolkit

# The first releases that have adbd.
_OLDEST = {"debian": (12,), "ubuntu": (24, 4)}
_NEEDS_BACKPORTS = "bookworm"
_APT_SETTINGS = """
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
APT::Default-Release "{release}";
APT::Install-Recommends "false";
APT::Sandbox::User "root";
Debug::NoLocking "true";
Dir::Cache "{state}";
Dir::Cache::archives "{state}/archives";
Dir::Etc::preferences "{state}/empty/none";
Dir::Etc::preferencesparts "{state}/empty";
Dir::Etc::sourcelist "{state}/sources.list";
Dir::Etc::sourceparts "{state}/empty";
Dir::Log "{state}";
Dir::State "{state}";
Dir::State::lists "{state}/lists";
Dir::State::status "{state}/status";
"""


@dataclass(frozen=True)
class DebianToolkit(Toolkit):
    """Holds the packages with all that they depend on, so it works as a root file system of its own.

    The release is the only pin, because an archive keeps only the newest version of each package.
    """

    name: str
    packages: tuple[str, ...]

    def pins(self) -> object:
        return [self.packages, _codename(), platform.machine()]

    def install(self, folder: Path, context: Context) -> None:
        sources, release = _sources()
        with tempfile.TemporaryDirectory(dir=folder) as temporary:
            state = Path(temporary)
            for name in ("archives/partial", "lists/partial", "empty"):
                (state / name).mkdir(parents=True)
            # With nothing marked as installed, apt fetches every dependency down to the C library.
            (state / "status").touch()
            (state / "sources.list").write_text("\n".join(sources) + "\n")
            (state / "apt.conf").write_text(_APT_SETTINGS.format(state=state, release=release))
            apt: commands.Argv = ["apt-get", "-qq", "--config-file", state / "apt.conf"]
            context.log(f"Fetching {', '.join(self.packages)} from {release}")
            self.run_installer([*apt, "update", "--error-on=any"], context)
            self.run_installer([*apt, "install", "--download-only", *self.packages], context)
            for package in sorted((state / "archives").glob("*.deb")):
                self.run_installer(["dpkg-deb", "--extract", package, folder], context)


def _release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}


def _codename() -> str:
    """Returns the Debian or Ubuntu release's codename. For a derived distribution, that is its parent's."""
    release = _release()
    return release.get("UBUNTU_CODENAME") or release.get("DEBIAN_CODENAME") or release.get("VERSION_CODENAME", "")


def _sources() -> tuple[list[str], str]:
    """Lines for sources.list that use the system's own mirrors, and the release to take packages from."""
    release, codename = _release(), _codename()
    version = version_key(release.get("VERSION_ID"))
    too_old = version and version < _OLDEST.get(release.get("ID", ""), ())
    if too_old or not (codename and shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise _unsupported(f"this machine runs {release.get('PRETTY_NAME', 'an unknown system')}")
    listed = commands.output_of(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI) $(COMPONENT)"]
    )
    targets = [line.split() for line in (listed or "").splitlines()]
    mirrors = [target[1] for target in targets if target[:1] == [codename] and target[2:] == ["main"]]
    if not mirrors:
        raise _unsupported(f"this machine's apt sources name no mirror for {codename}")
    family = "ubuntu" if "UBUNTU_CODENAME" in release else "debian"
    # Other vendors' repositories go by the release's name too.
    mirror = next((mirror for mirror in mirrors if mirror.rstrip("/").endswith(f"/{family}")), mirrors[0])
    keyring = Path(f"/usr/share/keyrings/{family}-archive-keyring.gpg")
    options = f"[signed-by={keyring}] " if keyring.exists() else ""
    components = "main universe" if family == "ubuntu" else "main"
    suites = [codename, f"{codename}-backports"] if codename == _NEEDS_BACKPORTS else [codename]
    return [f"deb {options}{mirror} {suite} {components}" for suite in suites], suites[-1]


def _unsupported(reason: str) -> Problem:
    return problem(
        "virtual-boards-unsupported",
        "setup",
        f"Virtual boards take adbd from the packages of Debian 12, Ubuntu 24.04 or later, and {reason}.",
        "Run the worker on such a system or in a container of one, or leave out --virtual.",
    )
