"""What a workspace promises on every kind of device."""

import dataclasses
import os
import random
import shlex
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import wait_until
from tests.workers.support import Sleepers, cancelled_at, fails_with
from workers.devices import workspace as workspace_module
from workers.devices.base import Device
from workers.devices.workspace import Workspace
from workers.host.context import Context, Stopped

AWKWARD = 'it\'s "a" $HOME `id` *;\\n %s \u00e9'
DROPBEAR = pytest.param("ssh to Dropbear", marks=pytest.mark.large)


@pytest.fixture(params=["host", "linux", "android", "android with an old adbd's shell", "ssh", DROPBEAR])
def kind(request):
    return request.param


@pytest.fixture
def rig(rig, kind, request):
    return request.getfixturevalue("dropbear_rig") if "Dropbear" in kind else rig


@pytest.fixture
def device(rig, kind):
    device = rig[kind.split()[0]]
    return Device(device.report, dataclasses.replace(device.link, shell_v2=False)) if "old" in kind else device


@pytest.fixture
def work_folder(rig, kind, device):
    return rig.on_this_machine(kind.split()[0], device.link.folder)


@pytest.fixture
def workspace(device, team):
    with Workspace(device, team, Context()) as entered:
        yield entered


def test_files_make_the_round_trip_unchanged(workspace, payload, run_script, tmp_path):
    contents = {"empty": b"", f"-deep/er/{AWKWARD}": random.Random(0).randbytes(300_001)}
    pushed = workspace.install([payload(path, content) for path, content in contents.items()])
    finished = run_script(workspace, 'cat "./$1" >out/empty && cat "./$2" >"out/$3"', *contents, AWKWARD)
    assert (pushed, finished.status) == (300_001, 0)
    for name, content in zip(("empty", AWKWARD), contents.values(), strict=True):
        assert workspace.pull(name, tmp_path / "pulled")
        assert (tmp_path / "pulled").read_bytes() == content


def test_arguments_and_environment_arrive_as_given(workspace, run_script):
    finished = run_script(workspace, 'printf "[%s]\\n" "$@" "$GIVEN"', AWKWARD, "", env={"GIVEN": AWKWARD})
    assert finished.tail == [f"[{AWKWARD}]", "[]", f"[{AWKWARD}]"]


def test_a_run_sees_nothing_of_the_workers_environment(workspace, run_script, monkeypatch):
    monkeypatch.setenv("EDGEWEB_TOKEN", "hunter2")
    assert run_script(workspace, 'echo "[$EDGEWEB_TOKEN$PYTEST_VERSION]"').tail == ["[]"]


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 3", 3), ("kill -SEGV $$", 139)])
def test_the_status_and_both_streams_come_back(workspace, run_script, script, status):
    finished = run_script(workspace, f"echo out; echo error >&2; {script}")
    assert (finished.status, finished.tail[:2], finished.timed_out) == (status, ["out", "error"], False)


def test_a_program_that_lists_the_command_lines_around_it_still_ends(workspace, run_script):
    finished = run_script(workspace, "cat /proc/[0-9]*/cmdline; echo; printf done", timeout=20)
    assert (finished.status, finished.tail[-1]) == (0, "done")


def test_a_file_that_the_device_has_is_not_pushed_again(device, team, payload):
    model, first, second = payload("model", b"m" * 100), payload("input", b"1"), payload("input", b"22")
    with Workspace(device, team, Context()) as workspace:
        assert workspace.install([model, dataclasses.replace(model, path="twin"), first]) == 101
    log = []
    with Workspace(device, team, Context(log.append)) as workspace:
        assert workspace.missing([model, second]) == [second]
        assert workspace.install([model, second]) == 2
    assert log[0] == "Skipped 1 file (100 B) that the device already has"


def test_a_file_that_changed_on_the_device_is_pushed_again(device, team, payload, work_folder):
    model = payload("model", b"right")
    with Workspace(device, team, Context()) as workspace:
        workspace.install([model])
    [stored] = work_folder.glob("team-*/store/*")
    stored.write_bytes(b"wrong")
    with Workspace(device, team, Context()) as workspace:
        assert workspace.install([model]) == 5
    assert stored.read_bytes() == b"right"


def test_a_file_that_arrives_wrong_never_gets_its_name(workspace, payload, work_folder):
    model = payload("model", b"right")
    model.source.write_bytes(b"wrong")
    with fails_with("push-corrupted") as raised:
        workspace.install([model])
    assert raised.value.transient
    assert not list(work_folder.glob("team-*/store/*"))


def test_a_refused_push_gives_the_devices_reason(workspace, payload, work_folder):
    [incoming] = work_folder.glob("team-*/incoming")
    incoming.rmdir()
    incoming.touch()
    with fails_with("device-refused") as raised:
        workspace.install([payload("model", bytes(3_000_000))])
    assert "Not a directory" in raised.value.findings[0].evidence[0]


def test_earlier_jobs_files_leave_only_when_space_is_short(device, team, payload, work_folder, monkeypatch):
    old, kept, new = (payload(name, name.encode()) for name in ("old", "kept", "new"))
    for payloads in ([old], [kept]):
        with Workspace(device, team, Context()) as workspace:
            workspace.install(payloads)
    assert {path.read_text() for path in work_folder.glob("team-*/store/*")} == {"old", "kept"}
    monkeypatch.setattr(workspace_module, "_SPARE_BYTES", 10**18)
    with Workspace(device, team, Context()) as workspace:
        assert workspace.missing([old]) == []
        assert workspace.install([kept, new]) == new.size
        assert workspace.missing([old]) == [old]
    assert {path.read_text() for path in work_folder.glob("team-*/store/*")} == {"kept", "new"}


def test_the_least_recently_used_files_leave_a_store_that_is_full(device, team, payload, work_folder, monkeypatch):
    monkeypatch.setenv("EDGEWEB_DEVICE_STORE_SIZE", "300")
    files = {name: payload(name, name.encode() * 100) for name in "abcde"}

    def stored_after(*jobs):
        for names in jobs:
            with Workspace(device, team, Context()) as workspace:
                workspace.install(files[name] for name in names)
        return "".join(sorted(path.read_text()[0] for path in work_folder.glob("team-*/store/*")))

    assert stored_after("a", "b", "c", "a", "d") == "acd"
    assert stored_after("ce") == "cde"
    assert stored_after("abcd") == "abcd"


def test_a_question_that_is_asked_while_room_is_made_is_answered_as_of_afterwards(device, team, payload, monkeypatch):
    monkeypatch.setenv("EDGEWEB_DEVICE_STORE_SIZE", "150")
    old, new = payload("old", b"o" * 100), payload("new", b"n" * 100)
    with Workspace(device, team, Context()) as workspace:
        workspace.install([old])
    with Workspace(device, team, Context()) as workspace:
        listing = f"ls {shlex.quote(workspace.folder)}/../../store"
        assert [workspace.make_room_and_ask([it], listing)[1].split() for it in (old, new)] == [[old.sha256], []]


def test_an_earlier_runs_output_is_never_read_back(device, team, run_script, work_folder, tmp_path):
    abandoned = Workspace(device, team, Context()).__enter__()
    run_script(abandoned, "echo stale >out/result; mkdir locked; touch locked/file; chmod 0 locked")
    with Workspace(device, team, Context()) as workspace:
        run_script(workspace, "true")
        assert not workspace.pull("result", tmp_path / "result")
    assert not (tmp_path / "result").exists()
    assert not list(work_folder.glob("team-*/runs/*"))


def test_only_plain_files_are_pulled(workspace, run_script, tmp_path):
    finished = run_script(workspace, "cd out && touch file && ln -s file link && mkdir folder && mkfifo pipe")
    assert finished.status == 0
    pulled = [name for name in ("file", "link", "folder", "pipe") if workspace.pull(name, tmp_path / name)]
    assert pulled == ["file"]


def test_another_teams_files_leave_the_device(device, team, payload, work_folder):
    secret = payload("model", b"the first team's model")
    Workspace(device, team, Context()).__enter__().install([secret])

    def holders():
        return [path for path in work_folder.rglob("*") if path.is_file() and b"first team" in path.read_bytes()]

    assert holders()
    with Workspace(device, str(uuid.uuid4()), Context()) as workspace:
        assert not holders()
        assert workspace.missing([secret]) == [secret]


def test_cancel_ends_every_process_of_the_run(device, team, run_script, work_folder):
    sleepers, context = Sleepers(), Context()
    with Workspace(device, team, context) as workspace, ThreadPoolExecutor() as pool:
        run = pool.submit(run_script, workspace, f"trap '' HUP TERM; {sleepers} & setsid {sleepers} & {sleepers}")
        try:
            wait_until(lambda: len(sleepers.running()) == 3)
        finally:
            context.stop.set()
        assert isinstance(run.exception(), Stopped)
    wait_until(lambda: not sleepers.running())
    assert not list(work_folder.glob("team-*/runs/*"))


def test_output_arrives_while_the_program_runs(device, team, run_script):
    with Workspace(device, team, cancelled_at("first line")) as workspace, pytest.raises(Stopped):
        run_script(workspace, f"echo first line; {Sleepers()}")


def test_a_run_past_its_time_is_ended(workspace, run_script):
    sleepers = Sleepers()
    assert run_script(workspace, f"{sleepers} & {sleepers}", timeout=0.5).timed_out
    wait_until(lambda: not sleepers.running())


def test_what_a_finished_run_left_running_is_ended(workspace, run_script):
    sleepers = Sleepers()
    assert run_script(workspace, f"{sleepers} & setsid {sleepers} & sleep 0.2").status == 0
    wait_until(lambda: not sleepers.running())


def test_the_next_holder_ends_the_last_ones_run(device, team, run_script):
    sleepers, context = Sleepers(), Context()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_script, Workspace(device, team, context).__enter__(), f"setsid {sleepers} & {sleepers}")
        try:
            wait_until(lambda: len(sleepers.running()) == 2)
            with Workspace(device, team, Context()):
                wait_until(lambda: not sleepers.running(), seconds=20)
            run.exception()
        finally:
            context.stop.set()


def test_a_cancelled_push_leaves_nothing(device, team, payload, work_folder):
    class CancelledMidPush(Context):
        def check(self):
            if any(path.stat().st_size for path in work_folder.glob("team-*/incoming/*")):
                raise Stopped

    model = payload("model", b"")
    os.truncate(model.source, 1 << 30)
    with Workspace(device, team, CancelledMidPush()) as workspace, pytest.raises(Stopped):
        workspace.install([model])
    assert not list(work_folder.glob("team-*/store/*"))
    wait_until(lambda: not list(work_folder.glob("team-*/incoming/*")))


def test_free_space_is_the_disks(workspace, work_folder):
    disk = os.statvfs(work_folder)
    assert workspace.free_bytes() == pytest.approx(disk.f_bavail * disk.f_frsize, rel=0.25)


@pytest.mark.parametrize("path", ["../up", "/absolute", "a/../../up", ""])
@pytest.mark.parametrize("kind", ["host"])
def test_a_path_outside_the_run_folder_is_refused(workspace, payload, tmp_path, path):
    with pytest.raises(ValueError, match="not a path inside"):
        workspace.install([payload(path, b"")])
    with pytest.raises(ValueError, match="not a path inside"):
        workspace.pull(path, tmp_path / "pulled")


@pytest.mark.parametrize("kind", ["host"])
def test_a_linked_output_folder_does_not_reach_the_workers_files(workspace, run_script, tmp_path):
    (tmp_path / "secret").write_text("secret")
    assert run_script(workspace, 'rmdir out && ln -s "$1" out', str(tmp_path)).status == 0
    assert not workspace.pull("secret", tmp_path / "pulled")
