import signal
import socket
import stat

import httpx
import psutil
import pytest

from tests.support.stack import Stack
from tests.support.waiting import is_alive, wait_until


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def assert_refused(finished, *words):
    assert finished.returncode == 2
    assert finished.stdout == ""
    assert "Traceback" not in finished.stderr
    for word in (*words, "Fix: "):
        assert word in finished.stderr


def test_all_is_healthy_once_the_link_is_printed(stack):
    assert httpx.get(f"{stack.url}/healthz", trust_env=False).status_code == 200
    assert httpx.get(f"{stack.url}/api/v1/jobs", trust_env=False).status_code == 401


def test_the_printed_link_signs_in_once_and_is_never_logged(idle_stack):
    stack = idle_stack.start()
    for expected in (200, 401):
        with httpx.Client(trust_env=False) as browser:
            browser.get(stack.printed_link)
            assert browser.get(f"{stack.url}/api/v1/jobs").status_code == expected
    stack.stop()
    assert stack.output.count(stack.printed_link.rpartition("/")[2]) == 1
    assert "ERROR" not in stack.output


def test_the_first_admin_has_no_password(stack):
    code = "print(User.objects.get(username='admin').has_usable_password())"
    assert stack.manage("shell", "--verbosity=0", "-c", code) == "False"


def test_secrets_are_random_and_private_even_in_an_open_home(stack, idle_stack):
    idle_stack.home.mkdir(mode=0o755)
    idle_stack.start()
    keys = {(each.home / "secret_key").read_text() for each in (stack, idle_stack)}
    assert len(keys) == 2
    assert min(map(len, keys)) >= 50
    for name in ("secret_key", "local.json", "edgeweb.sqlite3"):
        assert mode_of(idle_stack.home / name) == 0o600
    assert mode_of(idle_stack.home / "run") == mode_of(stack.home) == 0o700


def test_nothing_listens_beyond_loopback_and_redis_not_on_tcp_at_all(stack):
    assert psutil.Process(stack.redis_pid).net_connections("inet") == []
    listening = [c for c in psutil.Process(stack.server_pid).net_connections("inet") if c.status == "LISTEN"]
    assert [tuple(connection.laddr) for connection in listening] == [("127.0.0.1", stack.port)]


def test_the_worker_gets_none_of_the_servers_secrets(idle_stack):
    secrets = {
        "DATABASE_URL": f"sqlite:///{idle_stack.folder}/elsewhere.sqlite3",
        "EDGEWEB_SECRET_KEY": "k" * 50,
        "PGPASSWORD": "password",
    }
    idle_stack.env |= secrets | {"SPT_NOENV": "1"}
    idle_stack.start()
    assert secrets.items() <= psutil.Process(idle_stack.server_pid).environ().items()
    variables = psutil.Process(idle_stack.worker_pid).environ()
    assert variables["EDGEWEB_URL"] == idle_stack.url
    assert not secrets.keys() & variables.keys()


def test_a_given_broker_replaces_the_private_redis(stack):
    with Stack(env={"EDGEWEB_BROKER_URL": f"redis+socket://{stack.home}/run/redis.sock"}) as second:
        assert not [process for process in second.descendants() if process.name().startswith(("redis", "valkey"))]


@pytest.mark.large
def test_a_home_too_long_for_a_socket_and_a_misleading_current_folder_do_no_harm(idle_stack):
    idle_stack.home = idle_stack.folder / ("a long name " * 10 + "é")
    idle_stack.env["EDGEWEB_HOME"] = str(idle_stack.home)
    (idle_stack.folder / "workers.py").write_text("raise SystemExit('the wrong workers')")
    assert idle_stack.start().client.get("/backends")


def test_a_port_in_use_is_named(idle_stack):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_refused(idle_stack.cli("up", "--port", port), f"Port {port} is already in use", "--port")


def test_a_second_up_on_one_home_is_refused_and_harms_nothing(stack):
    assert_refused(stack.cli("up", "--port=0"), "already running", stack.url)
    assert stack.cli("devices").returncode == 0


@pytest.mark.parametrize(
    ("variables", "flags", "named"),
    [
        ({}, ["--virtual=SM0000:linux"], "SM0000"),
        ({"EDGEWEB_MAX_UPLOAD": "lots"}, [], "EDGEWEB_MAX_UPLOAD"),
        ({"DATABASE_URL": "nonsense"}, [], "DATABASE_URL"),
        ({"EDGEWEB_HOME": "/dev/null/home"}, [], "EDGEWEB_HOME"),
    ],
)
def test_a_lasting_problem_stops_everything_with_its_cause(idle_stack, variables, flags, named):
    assert_refused(idle_stack.cli("up", "--port=0", *flags, env=variables), named)


def test_a_damaged_database_is_explained(idle_stack):
    idle_stack.home.mkdir()
    (idle_stack.home / "edgeweb.sqlite3").write_text("not a database " * 100)
    assert_refused(idle_stack.cli("up", "--port=0"), "cannot use its database")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL], ids=lambda s: s.name)
def test_nothing_outlives_up(how):
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN and how == signal.SIGHUP:
        pytest.skip("The tests run under nohup, which up honours")
    with Stack(boards=["arm64:linux"] if how in (signal.SIGTERM, signal.SIGKILL) else []) as stack:
        started = stack.descendants()
        assert len(started) >= 3
        assert stack.stop(how) == (-how if how == signal.SIGKILL else 0)
        wait_until(lambda: not any(map(is_alive, started)), "every process to end", seconds=10)
        assert "Traceback" not in stack.output
