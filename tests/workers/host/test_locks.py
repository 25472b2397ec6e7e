"""Installing a toolkit checks its packages against their locks. The packages are made here."""

import hashlib
import http.server
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from functools import partial
from pathlib import Path

import pytest

from tests.workers.support import fails_with
from workers.host.context import Context
from workers.toolkits import conda, conda_installer, pip_locks
from workers.toolkits.python import PythonToolkit, WheelToolkit

WRONG = "0" * 64


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    """A host's folder of local wheels, with no index behind it."""
    monkeypatch.setenv("EDGEWEB_TOOLKITS", str(tmp_path / "toolkits"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return tmp_path


def make_wheel(folder, name, version):
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return hashlib.sha256(path.read_bytes()).hexdigest()


def lock(monkeypatch, sha256):
    monkeypatch.setattr(pip_locks, "_all_locks", lambda: {"toy-one==1": [f"--hash=sha256:{sha256}"]})


def environment_of(folder, pins, self_test="import toy_one"):
    (folder / "pins.txt").write_text(pins)
    return PythonToolkit("toy", (folder / "pins.txt",), self_test)


def test_a_local_wheel_with_the_locked_hash_installs_beside_a_build_that_no_lock_can_have(wheels, monkeypatch):
    lock(monkeypatch, make_wheel(wheels, "toy_one", "1"))
    make_wheel(wheels, "toy_two", "1+cpu")
    log = []
    environment_of(wheels, "# Two.\nToy_One==1\ntoy_two==1+cpu\n", "import toy_one, toy_two").ensure(
        Context(log.append)
    )
    assert [line.partition(",")[0] for line in log if "No lock" in line] == ["No lock covers toy-two==1+cpu"]


@pytest.mark.parametrize("kind", ["installed", "unpacked"])
def test_a_wheel_with_another_hash_is_refused(kind, wheels, monkeypatch):
    actual = make_wheel(wheels, "toy_one", "1")
    lock(monkeypatch, WRONG)
    unpacked = WheelToolkit("toy", "toy_one==1", "any", [("toy_one.py", "toy_one.py")])
    toolkit = unpacked if kind == "unpacked" else environment_of(wheels, "toy_one==1\n")
    with fails_with("toolkit-install-failed") as raised:
        toolkit.ensure(Context())
    assert actual in "".join(raised.value.findings[0].evidence)
    assert not toolkit.folder.exists()


def test_a_pin_that_moved_without_its_lock_is_refused(wheels):
    make_wheel(wheels, "toy_one", "2")
    with fails_with("toolkit-install-failed") as raised:
        environment_of(wheels, "toy_one==2\n").ensure(Context())
    assert raised.value.findings[0].evidence == ["No lock has toy-one==2. Run bin/lock."]


@pytest.fixture
def channel(tmp_path):
    """The address of a conda channel with one package, and that package's entry in a lock."""
    (folder := tmp_path / "channel/linux-64").mkdir(parents=True)
    index = {"name": "toy", "version": "1", "build": "0", "build_number": 0, "subdir": "linux-64"}
    paths = {"paths_version": 1, "paths": [{"_path": "toy.txt", "path_type": "hardlink"}]}
    with tarfile.open(path := folder / "toy-1-0.tar.bz2", "w:bz2") as package:
        for name, content in {"info/index.json": index, "info/paths.json": paths, "toy.txt": 1}.items():
            member, data = tarfile.TarInfo(name), json.dumps(content).encode()
            member.size = len(data)
            package.addfile(member, io.BytesIO(data))
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    entry = {"file": path.name, "subdir": "linux-64", "sha256": sha256, "size": path.stat().st_size, "depends": []}
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", entry
        server.shutdown()


def test_a_conda_package_installs_only_with_the_locked_hash_even_once_it_is_cached(channel, tmp_path):
    address, entry = channel
    program = Path(conda_installer.__file__).read_text().replace('CHANNEL = "conda-forge"', f"CHANNEL = {address!r}")
    assert address in program

    def install(prefix, sha256):
        (request := tmp_path / "request.json").write_text(json.dumps({"packages": [entry | {"sha256": sha256}]}))
        argv = [sys.executable, "-c", program, tmp_path / prefix, tmp_path / "cache", request]
        finished = subprocess.run(argv, env=os.environ | {"no_proxy": "127.0.0.1"}, capture_output=True, text=True)
        assert ("hash mismatch" in finished.stdout) == (sha256 == WRONG), finished.stdout
        return finished.returncode, (tmp_path / prefix / "toy.txt").exists()

    assert install("first", WRONG) == (1, False)
    assert install("second", entry["sha256"]) == (0, True)
    assert install("third", WRONG) == (1, False)


def test_a_worker_that_a_conda_lock_does_not_cover_resolves_the_specs(monkeypatch):
    monkeypatch.setattr(conda.platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(conda, "_platforms_in", lambda _: {"linux-64": [{"sha256": WRONG}]})
    requests, log = [], []
    monkeypatch.setattr(
        conda.CondaToolkit, "run_installer", lambda _, argv, __: requests.append(Path(argv[-1]).read_text())
    )
    toolkit = conda.CondaToolkit("valkey")
    toolkit.ensure(Context(log.append))
    assert json.loads(requests[0]) == {"specs": toolkit.specs, "packages": []}
    assert any("has no lock for aarch64" in line for line in log)
