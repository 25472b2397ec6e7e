import subprocess
import sys

import pytest

from tests.support.stack import HOST, refusal_of

# Runs the command where neither Django nor the modules that Windows lacks can be imported.
ELSEWHERE = """
import sys, urllib.request
sys.modules.update(dict.fromkeys(["django", "celery", "numpy", "fcntl", "termios", "pwd", "grp", "resource"]))
from edgeweb.cli.main import main
sys.platform = "darwin"
sys.exit(main())
"""


def run_elsewhere(stack, *args):
    argv = [sys.executable, "-c", ELSEWHERE, *map(str, args)]
    return subprocess.run(argv, env=stack.env, cwd=stack.folder, capture_output=True, text=True)


def test_client_commands_need_no_django_and_nothing_unix_only(stack, cnn, tmp_path):
    for args in (["deploy", cnn, *HOST, "--download", tmp_path], ["jobs"], ["devices"]):
        finished = run_elsewhere(stack, *args)
        assert finished.returncode == 0, finished.stderr


def test_commands_for_this_machine_say_that_they_need_linux(idle_stack):
    for command in ("up", "worker", "doctor", "install", "manage"):
        finished = run_elsewhere(idle_stack, command)
        assert finished.returncode == 2
        assert f"`edgeweb {command}` runs only on Linux" in finished.stderr


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["launch"], "launch"),
        (["deploy", "m.onnx", "--soc=host"], "--backend"),
        (["deploy", "m.onnx", *HOST, "--precision=fp7"], "fp7"),
        (["deploy", "m.onnx", *HOST, "--option=fast"], "KEY=VALUE"),
        (["deploy", "m.onnx", *HOST, "--no-wait", "--download=out"], "not allowed with"),
        (["show", "twelve"], "twelve"),
        (["show", "9" * 30], "whole number"),
        (["jobs", "--limit=0"], "--limit"),
        (["up", "--port=70000"], "65535"),
    ],
)
def test_a_usage_error_is_a_finding(idle_stack, args, named):
    finding = refusal_of(idle_stack.cli(*args, "--json"))
    assert finding["id"] == "bad-usage"
    assert named in finding["cause"]


def test_no_command_prints_the_help(idle_stack):
    finished = idle_stack.cli()
    assert finished.returncode == 2
    assert "deploy" in finished.stdout


def test_a_console_without_unicode_gets_no_traceback(idle_stack):
    finished = idle_stack.cli("show", "1×2", env={"PYTHONIOENCODING": "ascii"})
    assert "'1?2' is not a whole number" in finished.stderr
