import re

import pytest

from edgeweb.common.config import CLIENT, SERVER, WORKER
from edgeweb.common.findings import Problem
from edgeweb.launch.programs import worker_environment
from tests.support.stack import ROOT

MANUAL = (ROOT / "docs/settings.md").read_text()
NAME = re.compile(r"`([A-Z][A-Z0-9_]+)`")


def rows_under(heading, page=MANUAL):
    """By variable, the last cell of its row."""
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    return {name: cells[-1] for cells in rows for name in NAME.findall(cells[0])}


@pytest.fixture(autouse=True)
def nothing_set(monkeypatch):
    for variable in (*CLIENT.variables(), *SERVER.variables(), *WORKER.variables()):
        monkeypatch.delenv(variable.name, raising=False)


@pytest.mark.parametrize(("settings", "heading"), [(SERVER, "Server"), (WORKER, "Worker")])
def test_the_manual_lists_each_variable_with_its_default(settings, heading):
    documented = rows_under("Folders") | rows_under(heading)
    assert sorted(documented) == sorted(variable.name for variable in settings.variables())
    for variable in settings.variables():
        assert not variable.default or variable.default in re.split(r"[ ,`]+", documented[variable.name]), variable.name


def test_the_manual_lists_the_clients_variables():
    documented = rows_under("Folders") | rows_under("Finding the server", (ROOT / "docs/cli.md").read_text())
    assert sorted(documented) == sorted(variable.name for variable in CLIENT.variables())


def test_the_manual_lists_the_secrets_that_can_come_from_files():
    listed = NAME.findall(MANUAL.partition("That holds for")[2].partition(".")[0])
    assert set(listed) == {each.name for each in (*SERVER.variables(), *WORKER.variables()) if each.is_secret}


def bad_values(settings):
    try:
        settings.check()
    except Problem as refusal:
        return len(refusal.findings)
    return 0


@pytest.mark.parametrize("settings", [CLIENT, SERVER, WORKER])
def test_the_defaults_are_valid(settings):
    assert bad_values(settings) == 0


def test_values_have_their_types(monkeypatch, tmp_path):
    assert (WORKER.cache_bytes, WORKER.devices_only, WORKER.cc, WORKER.ssh_boards) == (20 * 10**9, False, None, [])
    assert WORKER.sandbox_memory_bytes > 0
    given = {
        "CACHE_SIZE": "2KiB",
        "DEVICES_ONLY": "Yes",
        "CC": tmp_path,
        "SSH_BOARDS": "a@b, c@d",
        "MAX_MEMBERS": "1e3",
    }
    for name, value in given.items():
        monkeypatch.setenv(f"EDGEWEB_{name}", f"{value}\r\n")
    assert (WORKER.cache_bytes, WORKER.devices_only, WORKER.cc) == (2048, True, tmp_path.resolve())
    assert (WORKER.ssh_boards, WORKER.max_members) == (["a@b", "c@d"], 1000)


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        *(("EDGEWEB_RUN_SECONDS", value, "a number above zero") for value in ("soon", "0", "-1", "nan", "inf")),
        ("EDGEWEB_TRACE_LAYERS", "inf", "a number above zero"),
        ("EDGEWEB_SANDBOX_MEMORY", "lots", "a size such as"),
        ("EDGEWEB_ALLOW_UNSANDBOXED", "maybe", "1 or 0"),
        ("ANDROID_ADB_SERVER_PORT", "70000", "a port number"),
        ("EDGEWEB_URL", "127.0.0.1:8000", "http://"),
        ("EDGEWEB_CC", "~no-such-user/cc", "a full path"),
    ],
)
def test_a_bad_value_is_named_with_its_fix(monkeypatch, name, value, fix):
    monkeypatch.setenv(name, value)
    with pytest.raises(Problem, match=name) as refused:
        WORKER.check()
    [finding] = refused.value.findings
    assert (finding.id, finding.owner) == ("bad-setting", "setup")
    assert fix in finding.fix


def test_a_process_is_not_stopped_by_the_settings_of_another(monkeypatch):
    monkeypatch.setenv("EDGEWEB_RUN_SECONDS", "soon")
    assert [bad_values(settings) for settings in (SERVER, CLIENT, WORKER)] == [0, 0, 1]


@pytest.mark.parametrize(("command", "status"), [(["up", "--port=0"], 2), (["worker"], 2), (["doctor"], 1)])
def test_a_command_names_every_bad_value_before_it_starts_anything(idle_stack, command, status):
    bad = {"EDGEWEB_MAX_UPLOAD": "lots", "EDGEWEB_COOL_SECONDS": "soon", "EDGEWEB_LEASE_SECONDS": "0"}
    finished = idle_stack.cli(*command, env=bad)
    said = finished.stdout + finished.stderr
    assert finished.returncode == status, said
    assert [said.count(f"{name} is set to {value!r}.") for name, value in bad.items()] == [1, 1, command[0] == "up"]
    assert not idle_stack.home.exists()


def test_a_worker_inherits_none_of_the_servers_secrets(monkeypatch):
    names = {each.name + suffix for each in SERVER.variables() if each.is_secret for suffix in ("", "_FILE")}
    for name in names:
        monkeypatch.setenv(name, "secret")
    assert names & worker_environment().keys() == set()
