import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.stack import ROOT, Stack
from tools.lock import licences
from workers.backends.executorch.qnn import backend as executorch_qnn
from workers.backends.onnxruntime.qnn import plugin
from workers.backends.registry import BACKENDS
from workers.devices.virtual.spec import GLIBC_VERSIONS
from workers.frameworks import toolkits
from workers.install import toolkits_of
from workers.toolchains import gcc, glibc
from workers.toolkits import conda, pip_locks
from workers.toolkits.python import WheelToolkit

# It needs the most backports, and Debian 12 has one nearly as old.
OLDEST_PYTHON = {"python_version": "3.11", "python_full_version": "3.11.0"}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
OWN_LOCKS = [ROOT / f"requirements{suffix}.txt" for suffix in ("", "-build", "-dev")]
SHA256 = re.compile(r"(--hash=sha256:)?[0-9a-f]{64}")


def pins_in(name):
    """Those for this system."""
    lines = re.findall(r"(?m)^(\w.*?) *\\$", (ROOT / name).read_text())
    pins = [pin for pin in map(Requirement, lines) if not pin.marker or pin.marker.evaluate(OLDEST_PYTHON)]
    return {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}


def requirements_of(package):
    """One that only an older Python needs is not installed here."""
    try:
        return importlib.metadata.requires(package) or []
    except importlib.metadata.PackageNotFoundError:
        return []


def needed_by(requirements):
    """Every requirement beneath these, as the installed packages declare them."""
    found, queue = set(), list(requirements)
    while queue:
        requirement = queue.pop()
        if requirement not in found:
            found.add(requirement)
            for child in map(Requirement, requirements_of(requirement.name)):
                extras = ["", *requirement.extras]
                if not child.marker or any(
                    child.marker.evaluate({"extra": extra, **OLDEST_PYTHON}) for extra in extras
                ):
                    queue.append(child)
    return found


def run(*argv, **options):
    finished = subprocess.run(argv, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_the_package_takes_ranges():
    for requirement in map(Requirement, PROJECT["project"]["dependencies"]):
        assert {specifier.operator for specifier in requirement.specifier} in ({">="}, {">=", "<"}), requirement
        if requirement.name == "numpy":
            assert all(version in requirement.specifier for version in ("1.23.5", "1.26.4", "2.0.0", "3.0.0"))


def test_requirements_pin_what_the_package_needs():
    needed, pins = needed_by(map(Requirement, PROJECT["project"]["dependencies"])), pins_in("requirements.txt")
    for requirement in needed:
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement
    assert {canonicalize_name(requirement.name) for requirement in needed} == pins.keys()


def test_the_three_lists_together_are_complete_and_do_not_overlap():
    lists = [pins_in(lock) for lock in OWN_LOCKS]
    pins = {name: version for each in lists for name, version in each.items()}
    assert len(pins) == sum(map(len, lists))
    for_tests = needed_by(map(Requirement, PROJECT["dependency-groups"]["dev"]))
    for requirement in [*for_tests, *map(Requirement, PROJECT["build-system"]["requires"])]:
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_every_python_lock_has_hashes_and_no_lock_names_a_place():
    for lock in [*OWN_LOCKS, *pip_locks.LOCKS.iterdir()]:
        for pin, hashes in pip_locks.read(lock).items():
            assert re.fullmatch(r"[a-z0-9-]+==[\w.]+", pin), lock
            assert hashes, (lock, pin)
            assert all(map(SHA256.fullmatch, hashes)), (lock, pin)
    for lock in [*OWN_LOCKS, *pip_locks.LOCKS.iterdir(), *conda.LOCKS.iterdir()]:
        assert not re.search(r"""://|[\s"'=]/""", lock.read_text()), lock


def test_every_pip_toolkit_is_locked_but_for_pytorchs_cpu_build():
    files, unlocked = sorted(pip_locks.PINS.glob("*.txt")), set()
    assert {file.name for file in files} == {lock.name for lock in pip_locks.LOCKS.iterdir()}
    for file in files:
        pins, locked = pip_locks.read(file).keys(), pip_locks.read(pip_locks.LOCKS / file.name).keys()
        assert locked <= pins, file
        unlocked |= pins - locked
    assert unlocked == {f"torch=={toolkits.PYTORCH.version_of('torch')}"}


@pytest.mark.parametrize("name", BACKENDS)
def test_the_wheels_that_a_backend_unpacks_are_locked(name):
    for toolkit in toolkits_of(BACKENDS[name]):
        for each in (toolkit, *toolkit.needs):
            assert not isinstance(each, WheelToolkit) or pip_locks.hashes_of(each.requirement), each


def test_the_releases_that_a_qnn_sdk_calls_for_are_locked():
    for release in plugin._RELEASES.values():
        assert pip_locks.hashes_of(f"onnxruntime-qnn=={release}"), release
    assert pip_locks.hashes_of(f"executorch=={executorch_qnn._LATER_RELEASE}")


def test_every_conda_toolkit_is_locked():
    declared = conda.all_toolkits()
    sources = [path.read_text() for folder in ("workers", "tests") for path in (ROOT / folder).rglob("*.py")]
    used = [conda.CondaToolkit(name) for text in sources for name in re.findall(r'CondaToolkit\("(.+?)"\)', text)]
    used += [make(abi) for abi in conda.CONDA_PLATFORMS for make in (gcc.cross_toolkit, glibc.toolkit)]
    used += [glibc.toolkit("aarch64", version) for version in GLIBC_VERSIONS]
    assert set(used) == set(declared)
    assert {toolkit.lock for toolkit in declared} == set(conda.LOCKS.iterdir())
    for toolkit in declared:
        lock = json.loads(toolkit.lock.read_text())
        assert lock["specs"] == toolkit.specs, "Run bin/lock."
        assert (toolkit.files_from or "linux-64") in lock["platforms"], toolkit
        for packages in lock["platforms"].values():
            assert all(SHA256.fullmatch(package["sha256"]) for package in packages), toolkit
            names = {package["file"].rsplit("-", 2)[0] for package in packages}
            assert {re.split("[ =]", spec)[0] for spec in toolkit.specs} <= names, toolkit
            assert toolkit.files_from or all(set(package["depends"]) <= names for package in packages), toolkit


def test_the_page_of_licences_is_up_to_date(tmp_path, monkeypatch):
    page = licences.PAGE.read_text()
    monkeypatch.setattr(licences, "PAGE", Path(shutil.copy(licences.PAGE, tmp_path)))
    monkeypatch.setattr(licences, "_KNOWN", Path(shutil.copy(licences._KNOWN, tmp_path)))
    monkeypatch.setattr(licences, "_read_from_metadata", lambda pins: pytest.fail(f"Run bin/lock, for {pins}."))
    licences.update_page()
    assert licences.PAGE.read_text() == page


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, uncommitted changes included, as a git repository of its own."""
    folder = tmp_path_factory.mktemp("packaging") / "source"
    ignored = [line.rstrip("/") for line in (ROOT / ".gitignore").read_text().split()]
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", *ignored))
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Snapshot", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    return folder


@pytest.mark.large
@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.large)])
def test_an_installed_edgeweb_runs_the_main_job_outside_the_checkout(route, repository, environment, cnn, tmp_path):
    source = f"git+file://{repository}"
    if route == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        (source,) = tmp_path.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python"]
    run(*pip, "uninstall", "--yes", "edgeweb")
    run(*pip, "install", "--require-hashes", "--requirement", ROOT / "requirements.txt")
    run(*pip, "install", "--no-deps", source)
    run(*pip, "check")

    with Stack(program=environment / "bin" / "edgeweb") as stack, httpx.Client(trust_env=False) as browser:
        job = stack.deploy(cnn)
        assert (job["status"], job["result"]["accuracy"]["verdict"]) == ("succeeded", "pass")
        browser.get(stack.printed_link)
        page = browser.get(job["url"]).raise_for_status().text
        assets = set(re.findall(r'"(/static/[^"#]+)', page))
        assert {".css", ".js"} <= {asset[asset.rindex(".") :] for asset in assets}
        for asset in assets:
            browser.get(stack.url + asset).raise_for_status()
