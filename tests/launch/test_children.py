import re

import pytest

from edgeweb.common.findings import Problem
from edgeweb.launch.children import Child
from tests.support.waiting import wait_until


def exiting_with(status, **options):
    return Child("program", ["/bin/sh", "-c", f"exit {status}"], {}, grace_seconds=1, **options)


def test_each_death_doubles_the_pause(capfd):
    child = exiting_with(1)
    wait_until(lambda: child.keep_running() or child.deaths == 3, "three deaths")
    assert re.findall(r"status 1; starting it again in (\S+) s", capfd.readouterr().err) == ["0.25", "0.5", "1"]


def test_a_lasting_problem_is_raised_with_the_end_of_the_log(tmp_path):
    (tmp_path / "log").write_text("out of luck\n")
    child = exiting_with(2, lasting_status=2, log=tmp_path / "log")
    with pytest.raises(Problem) as raised:
        wait_until(child.keep_running, "the program to give up")
    assert raised.value.findings[0].evidence == ["out of luck"]
