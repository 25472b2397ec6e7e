"""Virtual boards: what they are, what they can reach, and how they live and die."""

import dataclasses
import socket
import subprocess
import sys

import psutil
import pytest

from tests.support.boards import board_processes, data_folder, kill_board
from tests.support.waiting import alive, wait_until
from tests.workers.support import Sleepers, fails_with
from workers.devices.base import Device
from workers.devices.inventory import Inventory
from workers.devices.virtual import board, emulation
from workers.devices.virtual.spec import BoardSpec
from workers.devices.workspace import Workspace
from workers.host.context import Context
from workers.toolchains import glibc

LINUX = BoardSpec.parse("arm64:linux")


def ask(device, script):
    return device.link.shell(script, Context(), 60)


@pytest.mark.parametrize(
    ("name", "soc", "os_version", "platform", "glibcxx"),
    [
        ("linux", "arm64", "Virtual Linux", "Linux aarch64, glibc 2.28", "3.4.33"),
        ("old-linux", "SA8295", "Virtual Linux", "Linux aarch64, glibc 2.17", "3.4.33"),
        ("android", "SM8650", "Android 14", "Android aarch64, bionic", None),
    ],
)
def test_a_board_is_described_by_asking_it(rig, name, soc, os_version, platform, glibcxx):
    report = rig[name].report
    assert (report.soc, report.os_version, str(report.platform)) == (soc, os_version, platform)
    assert (report.transport, report.platform.glibcxx_version) == ("virtual", glibcxx)
    assert report.free_bytes > 0


@pytest.mark.parametrize(("name", "version"), [("linux", "2.28"), ("old-linux", "2.17")])
def test_a_linux_board_runs_arm64_code_on_its_own_glibc(rig, team, payload, arm64_program, name, version):
    with Workspace(rig[name], team, Context()) as workspace:
        workspace.install([payload("main", arm64_program, executable=True)])
        assert workspace.run(["main"], {}, 60).tail == [f"aarch64 {version}"]


def test_the_android_board_has_androids_tools_and_no_glibc(rig, team, payload, arm64_program):
    answers = ask(rig["android"], "echo $KSH_VERSION; ls --version; getprop ro.soc.model").text.splitlines()
    assert ("MIRBSD" in answers[0], answers[1].split()[0], answers[2]) == (True, "toybox", "SM8650")
    with Workspace(rig["android"], team, Context()) as workspace:
        workspace.install([payload("main", arm64_program, executable=True)])
        finished = workspace.run(["main"], {}, 60)
    assert finished.status != 0
    assert "ld-linux-aarch64.so.1" in finished.tail[0]


@pytest.mark.parametrize("name", ["android", "old-linux"])
def test_a_carried_glibc_runs_where_the_boards_own_would_not(rig, team, payload, arm64_program, tmp_path, name):
    (tmp_path / "lib").mkdir()
    glibc.copy_runtime("aarch64", tmp_path / "lib", Context())
    libraries = [payload(f"lib/{path.name}", path.read_bytes(), True) for path in (tmp_path / "lib").iterdir()]
    with Workspace(rig[name], team, Context()) as workspace:
        workspace.install([payload("main", arm64_program), *libraries])
        finished = workspace.run(["lib/ld-linux-aarch64.so.1", "--library-path", "lib", "./main"], {}, 60)
    assert finished.tail == [f"aarch64 {glibc.CARRIED_VERSION}"]


def test_a_kernel_without_private_binfmt_rules_still_runs_arm64_code(
    emulation_tools, tmp_path, team, payload, arm64_program, monkeypatch
):
    monkeypatch.setattr(emulation, "binfmt_works", lambda bubblewrap: False)
    with (
        Inventory(tmp_path, [LINUX], Context()) as inventory,
        Workspace(inventory.get(inventory.reports()[1].hardware_id), team, Context()) as workspace,
    ):
        workspace.install([payload("main", arm64_program, executable=True)])
        assert workspace.run(["main"], {}, 60).tail == ["aarch64 2.28"]


@pytest.mark.parametrize("name", ["linux", "android"])
def test_a_board_sees_no_network_and_none_of_this_machines_files(rig, tmp_path, name):
    (tmp_path / "secret").touch()
    interfaces = [line.split(":")[0].strip() for line in ask(rig[name], "cat /proc/net/dev").text.splitlines()[2:]]
    assert set(interfaces) & {interface for _, interface in socket.if_nameindex()} == {"lo"}
    assert "No such file" in ask(rig[name], f"cat {tmp_path}/secret").text
    assert "Read-only" in ask(rig[name], "touch /etc/file /opt/userland/file").text
    with socket.create_server(("127.0.0.1", 0)) as listener:
        dial = f"/opt/userland/usr/bin/socat /dev/null TCP:127.0.0.1:{listener.getsockname()[1]}"
        assert "Connection refused" in ask(rig[name], dial).text


def test_only_the_workers_user_can_reach_the_boards(rig):
    assert (rig.home / "boards").stat().st_mode & 0o777 == 0o700


def test_a_full_disk_is_named(rig, team, payload):
    device = rig["linux"]
    on_small_disk = Device(device.report, dataclasses.replace(device.link, folder="/tmp/edgeweb"))
    with Workspace(on_small_disk, team, Context()) as workspace:
        with fails_with("device-full"):
            workspace.install([payload("model", bytes(70 << 20))])
        assert workspace.install([payload("small", bytes(1 << 20))]) == 1 << 20


def test_a_board_that_dies_mid_run_is_lost_and_comes_back_with_its_files(rig, team, payload, run_script):
    model, hardware_id = payload("model", b"model"), rig.ids["android"]
    context = Context(lambda line: line == "running" and kill_board(rig.home, hardware_id))
    with Workspace(rig["android"], team, context) as workspace:
        workspace.install([model])
        with fails_with("device-lost") as raised:
            run_script(workspace, f"echo running; {Sleepers()}")
    assert raised.value.transient
    with Workspace(rig["android"], team, Context()) as workspace:
        assert workspace.install([model]) == 0


def test_the_boards_come_back_when_their_adb_server_dies(rig):
    before = rig["linux"]
    [server] = [
        child
        for child in psutil.Process().children()
        if child.name() == "adb" and child.cwd() == str(rig.home / "boards")
    ]
    server.kill()
    wait_until(lambda: not alive([server]))
    assert ask(rig["linux"], "echo back").text == "back\n"
    assert rig["linux"].report.hardware_id == before.report.hardware_id


def test_identical_boards_have_distinct_and_stable_ids(emulation_tools, tmp_path):
    def ids():
        with Inventory(tmp_path, [LINUX, LINUX], Context()) as inventory:
            return {report.hardware_id for report in inventory.reports() if report.transport == "virtual"}

    first = ids()
    assert len(first) == 2
    assert ids() == first
    wait_until(lambda: not any(alive(board_processes(tmp_path, hardware_id)) for hardware_id in first))


def test_a_second_worker_cannot_take_the_same_boards(rig):
    with fails_with("home-in-use"), Inventory(rig.home, [LINUX], Context()):
        pass
    assert ask(rig["linux"], "true").status == 0


def test_a_board_that_cannot_start_shows_its_log(emulation_tools, tmp_path, monkeypatch):
    monkeypatch.setattr(board, "_INIT", "echo no such adbd; exit 1")
    with fails_with("virtual-board-failed") as raised, Inventory(tmp_path, [LINUX], Context()):
        pass
    assert "no such adbd" in raised.value.findings[0].evidence


def test_there_is_no_board_without_a_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEWEB_BWRAP", "/bin/false")
    with fails_with("no-sandbox"), Inventory(tmp_path, [LINUX], Context()):
        pass


WORKER = """
import sys, threading, uuid
from pathlib import Path
from edgeweb.common.hashing import sha256_of
from workers.devices.base import Payload
from workers.devices.inventory import Inventory
from workers.devices.virtual.spec import BoardSpec
from workers.devices.workspace import Workspace
from workers.host.context import Context

def run(device, script):
    with Workspace(device, str(uuid.uuid4()), Context()) as workspace:
        workspace.install([Payload("script", script, sha256_of(script), script.stat().st_size, True)])
        workspace.run(["script"], {}, 600)

home = Path(sys.argv[1])
with Inventory(home, [BoardSpec.parse("arm64:linux"), BoardSpec.parse("SM8650:android")], Context()) as inventory:
    for report in inventory.reports():
        threading.Thread(target=run, args=[inventory.get(report.hardware_id), home / "script"]).start()
    threading.Event().wait()
"""


def test_nothing_outlives_a_killed_worker(emulation_tools, tmp_path, pytestconfig):
    sleepers = Sleepers()
    (tmp_path / "script").write_text(f"#!/bin/sh\nsetsid {sleepers} & {sleepers}\n")
    with subprocess.Popen([sys.executable, "-c", WORKER, tmp_path], cwd=pytestconfig.rootpath) as worker:
        try:
            wait_until(lambda: len(sleepers.running()) == 6)
            descendants = psutil.Process(worker.pid).children(recursive=True)
            assert {"adb", "adbd", "bwrap"} <= {process.name() for process in descendants}
        finally:
            worker.kill()
    wait_until(lambda: not alive(descendants))


def test_the_data_folder_is_what_the_board_calls_data(rig):
    (data_folder(rig.home, rig.ids["linux"]) / "note").write_text("hello")
    assert ask(rig["linux"], "cat /data/note").text == "hello"
