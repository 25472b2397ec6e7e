"""Bundles at work after the server that made them has stopped: over real adb, over a real sshd, and in place."""

import os
import shutil
import signal
import subprocess
import sys
import types

import numpy as np
import psutil
import pytest

from edgeweb.common import processes
from tests.deployments.support import BRIEFLY, artifact, passed
from tests.support import boards
from tests.support.bundles import SAME, checked_manifest, code_in, unpacked
from tests.support.sshd import Sshd
from tests.support.stack import ROOT, Stack
from tests.support.waiting import alive, wait_until
from workers.devices.adb.server import AdbServer
from workers.devices.inventory import Inventory
from workers.devices.ssh.settings import CLIENT
from workers.devices.virtual import emulation
from workers.devices.virtual.spec import BoardSpec
from workers.exchange import tensors
from workers.host.context import Context

BOARDS = {"linux": "arm64:linux", "android": "SM8650:android"}
TARGETS = {"host": ["--soc=host"], "linux": ["--soc=arm64", "--os=linux"], "android": ["--soc=SM8650"]}
FLAGS = (*BRIEFLY, "--samples=2", "--threads=2", "--option=optimization=extended")
MODEL = "model/model.onnx"


@pytest.fixture(scope="module")
def downloads(cnn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downloads")
    with Stack(boards=BOARDS.values()) as stack:
        for name, target in TARGETS.items():
            unpacked(stack, passed(stack.deploy(cnn, *target, *FLAGS)), folder / name)
        family = stack.descendants()
    wait_until(lambda: not alive(family), "the server to end")
    return folder


@pytest.fixture
def bundle_for(downloads, tmp_path):
    return lambda name: shutil.copytree(downloads / name, tmp_path / f"the user's {name}") / "bundle"


@pytest.fixture(scope="module")
def lab(downloads, tmp_path_factory):
    """Boards that no server has seen, and the environment in which plain adb finds them."""
    home = tmp_path_factory.mktemp("lab")
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name, value in boards.private_adb_environment().items():
            monkeypatch.setenv(name, value)
        with Inventory(home, [BoardSpec.parse(spec) for spec in BOARDS.values()], Context()) as inventory:
            monkeypatch.undo()
            server = AdbServer.private(home / "boards")
            ids = {it.platform.os: it.hardware_id for it in inventory.reports() if it.transport == "virtual"}
            yield types.SimpleNamespace(
                serials={name: f"localfilesystem:{each}/adbd.sock" for name, each in ids.items()},
                left_on=lambda name: list(boards.data_folder(home, ids[name]).glob("local/tmp/edgeweb-replay*")),
                env={
                    "PATH": f"{server.program().parent}:{os.defpath}",
                    "HOME": str(home),
                    "ADB_SERVER_SOCKET": f"localfilesystem:{server.address}",
                    "REPLAY_PREFIX": " ".join(emulation.prepare(Context()).launch_prefix),
                },
            )


@pytest.fixture
def sshd(tmp_path):
    """The paths in `options` are relative to the user's working directory."""
    with Sshd(tmp_path / "sshd") as running:
        shutil.copy(running.key, tmp_path / "my key")
        shutil.copy(running.known_hosts, tmp_path / "hosts")
        trust = ["-oUserKnownHostsFile=hosts", "-oBatchMode=yes", "-oIdentityAgent=none", "-i", "my key"]
        running.options = ["-F", "/dev/null", *trust, "-p", str(running.port), "tester@127.0.0.1"]
        running.env = {"PATH": f"{CLIENT.ensure(Context()).parent}:{os.defpath}"}
        yield running


def replay(bundle, *arguments, env=None, shell=()):
    command = [*shell, bundle / "replay.sh", *arguments]
    return subprocess.run(command, cwd=bundle.parents[1], env=env or {}, capture_output=True, text=True, timeout=120)


def assert_same_outputs(bundle, finished):
    assert (finished.returncode, SAME in finished.stdout) == (0, True), finished.stdout + finished.stderr
    found = [scores for [scores] in tensors.read(bundle / "out/outputs.tensors", 1)]
    assert np.array_equal(found, np.load(bundle.parent / "outputs.npz")["scores"])
    assert {path.name for path in (bundle / "out").iterdir()} >= {"report.json", "profile"}


def scale_inputs(bundle):
    samples = [[image * 2] for [image] in tensors.read(bundle / "inputs.tensors", 1)]
    tensors.write(bundle / "inputs.tensors", samples)


@pytest.mark.large
@pytest.mark.parametrize("board", BOARDS)
def test_over_adb_a_board_gives_the_jobs_outputs_and_is_left_clean(bundle_for, lab, board):
    bundle = bundle_for(board)
    # One asks for adb by its argument. The other gets it by default, since this machine cannot run the bundle.
    arguments, chosen = (
        (["adb", lab.serials[board]], {}) if board == "linux" else ([], {"ANDROID_SERIAL": lab.serials[board]})
    )
    assert_same_outputs(bundle, replay(bundle, *arguments, env=lab.env | chosen))
    assert not lab.left_on(board)


@pytest.mark.large
def test_the_manifests_commands_replay_it_by_hand(bundle_for, lab):
    if lab.env["REPLAY_PREFIX"]:
        pytest.skip("This kernel starts arm64 programs only through a prefix")
    bundle = bundle_for("android")
    script = "\n".join(checked_manifest(bundle)["commands"]["adb"])
    subprocess.run(
        ["sh", "-ec", script], cwd=bundle, env=lab.env | {"ANDROID_SERIAL": lab.serials["android"]}, check=True
    )
    subprocess.run(["sha256sum", "-c", "../outputs.sha256"], cwd=bundle, check=True)


def test_what_cannot_work_is_said_before_anything_is_pushed(bundle_for, lab):
    bundle, env = bundle_for("linux"), lab.env | {"REPLAY_PREFIX": ""}
    for finished, status, words in (
        (replay(bundle, env=env), 2, "replay.sh adb [SERIAL]"),
        (replay(bundle, "adb", env=env), 4, "more than one device"),
        (replay(bundle, "adb", env={"ADB": "no-such-adb"}), 2, "no-such-adb is not installed"),
        (replay(bundle, "ssh"), 2, "ssh [OPTIONS] HOST"),
        (replay(bundle, "adb", lab.serials["linux"], env=env | {"REPLAY_FOLDER": "/etc"}), 4, "no folder in which"),
        (replay(bundle, "adb", lab.serials["android"], env=env), 2, "the device has no /lib/ld-linux"),
        (replay(bundle_for("host"), "adb", lab.serials["linux"], env=env), 2, "the device is aarch64"),
    ):
        assert (finished.returncode, words in finished.stderr, "Pushing" in finished.stdout) == (status, True, False)


def test_over_ssh_a_board_with_a_chatty_login_gives_the_jobs_outputs_after_one_login(bundle_for, sshd):
    bundle = bundle_for("host")
    assert_same_outputs(bundle, replay(bundle, "ssh", *sshd.options, env=sshd.env))
    assert sshd.log.read_text().count("Accepted publickey") == 1
    assert not list(sshd.folder.glob("data/edgeweb-replay*"))
    wait_until(lambda: "Disconnected from user" in sshd.log.read_text(), "the shared connection to end")


def test_a_damaged_file_is_not_pushed_unless_asked_and_then_the_runners_status_comes_back(bundle_for, sshd):
    bundle = bundle_for("host")
    assert replay(bundle, "check").returncode == 0
    (bundle / MODEL).write_bytes((bundle / MODEL).read_bytes()[:40])
    for arguments in (["check"], ["ssh", *sshd.options]):
        refused = replay(bundle, *arguments, env=sshd.env)
        assert (refused.returncode, f"{MODEL} is not the file" in refused.stderr) == (3, True)
    assert "Accepted" not in sshd.log.read_text()
    forced = replay(bundle, "--changed", "ssh", *sshd.options, env=sshd.env)
    assert (forced.returncode, SAME in forced.stdout) == (13, False), forced.stderr
    assert not list(sshd.folder.glob("data/edgeweb-replay*"))


@pytest.mark.parametrize("way", ["here", *(pytest.param(way, marks=pytest.mark.large) for way in ("ssh", "adb"))])
def test_a_signal_ends_the_run_and_leaves_nothing(bundle_for, way, request):
    bundle = bundle_for("linux" if way == "adb" else "host")
    with (bundle / "manifest.txt").open("r+") as manifest:
        endless = manifest.read().replace("runs 2\n", "runs 1000000\n").replace("warmup 0\n", "warmup 1000000000\n")
        manifest.seek(0)
        manifest.write(endless.replace("seconds 60.0", "seconds 600.0"))
    arguments, env, left = [], {}, list
    if way == "ssh":
        sshd = request.getfixturevalue("sshd")
        arguments, env, left = ["ssh", *sshd.options], sshd.env, lambda: list(sshd.folder.glob("data/edgeweb-replay*"))
    elif way == "adb":
        lab = request.getfixturevalue("lab")
        arguments, env, left = ["adb", lab.serials["linux"]], lab.env, lambda: lab.left_on("linux")
    argv = [bundle / "replay.sh", "--changed", *arguments]
    with processes.spawn(argv, cwd=bundle.parents[1], env=env, stdout=subprocess.PIPE, text=True) as command:
        try:
            assert any("Ran 2 samples" in line for line in command.stdout)
            runners = [each for each in psutil.Process().children(recursive=True) if "./runner" in command_line(each)]
            assert runners
            command.send_signal(signal.SIGTERM)
            assert command.wait(30) == 143
            wait_until(lambda: not alive(runners), "the runner to end")
        finally:
            processes.end(command)
    assert not left()


def command_line(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@pytest.mark.parametrize("shell", [["dash"], ["bash", "--posix"], ["bin/mksh"], ["bin/busybox", "sh"]])
def test_in_place_it_gives_the_jobs_outputs_in_any_shell(bundle_for, shell):
    bundle, userland = bundle_for("host"), emulation.USERLAND.ensure(Context())
    program = next(userland.glob(shell[0]), None) or next(userland.glob(f"usr/{shell[0]}"), shell[0])
    (bundle / "runner").chmod(0o644)
    assert_same_outputs(bundle, replay(bundle, shell=[program, *shell[1:]], env={"PATH": os.defpath}))


@pytest.mark.parametrize("hasher", ["shasum", "openssl"])
def test_a_machine_without_sha256sum_checks_with_what_it_has(bundle_for, hasher, tmp_path):
    if not shutil.which(hasher):
        pytest.skip(f"{hasher} is not installed")
    (tmp_path / hasher).symlink_to(shutil.which(hasher))
    bundle, env = bundle_for("host"), {"PATH": str(tmp_path)}
    assert replay(bundle, "check", env=env).returncode == 0
    scale_inputs(bundle)
    assert replay(bundle, "check", env=env).returncode == 3


def test_other_inputs_run_in_place_and_the_reader_says_how_far_the_outputs_moved(bundle_for, tmp_path):
    bundle = bundle_for("host")
    read = [sys.executable, "-I", "-S", bundle / "read_outputs.py", "--compare", bundle.parent / "outputs.npz"]
    replay(bundle)
    assert subprocess.run(read, capture_output=True, text=True, check=True).stdout == "scores is the same\n"
    scale_inputs(bundle)
    finished = replay(bundle)
    assert (finished.returncode, "DIFFER" in finished.stdout, "inputs.tensors is not" in finished.stderr) == (
        0,
        True,
        True,
    )
    compared = subprocess.run([*read, "--npz", tmp_path / "new.npz"], capture_output=True, text=True)
    moved = np.abs(np.load(tmp_path / "new.npz")["scores"] - np.load(bundle.parent / "outputs.npz")["scores"]).max()
    assert (compared.returncode, compared.stdout.split()[-1]) == (1, f"{moved:.3g}")


def test_the_manifest_and_readme_are_filled_in_from_the_job(bundle_for):
    bundle = bundle_for("android")
    manifest, readme = checked_manifest(bundle), (bundle / "README.md").read_text()
    assert (manifest["soc"], manifest["options"], manifest["run"]["threads"]) == (
        "SM8650",
        {"optimization": "extended"},
        2,
    )
    gradle, loading = code_in(readme, "kotlin")
    assert f'"com.microsoft.onnxruntime:onnxruntime-android:{manifest["versions"]["onnxruntime"]}"' in gradle
    for words in ("setIntraOpNumThreads(2)", "EXTENDED_OPT", '"image" to inputs[0]'):
        assert words in loading
    assert "| Input | `image` | float32 | 1×3×16×16 |" in readme


@pytest.mark.large
def test_another_home_makes_the_same_bytes_and_no_text_names_a_path_on_the_worker(bundle_for, stack, cnn, tmp_path):
    first, second = (passed(stack.deploy(cnn, *FLAGS)) for _ in range(2))
    assert b"Found the bundle in the cache" in artifact(stack, second, "log.txt")
    assert artifact(stack, first, "bundle.tar.gz") == artifact(stack, second, "bundle.tar.gz")
    here = unpacked(stack, first, tmp_path)
    assert (here / "SHA256SUMS").read_text() == (bundle_for("host") / "SHA256SUMS").read_text()
    texts = "".join((here / name).read_text() for name in ("README.md", "manifest.json", "replay.sh"))
    assert not [path for path in (stack.home, ROOT, emulation.USERLAND.folder.parent) if str(path) in texts]
