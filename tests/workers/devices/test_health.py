import uuid

import pytest

from tests.support.waiting import wait_until
from workers.health import HealthChecker, problem_of


@pytest.mark.parametrize("name", ["host", "linux", "android"])
def test_a_healthy_device_passes_and_is_left_as_it_was(rig, name):
    link, health_checker, id = rig[name].link, HealthChecker(rig.inventory), uuid.uuid4()
    health_checker.begin({rig.ids[name]: id, "absent": uuid.uuid4()})
    [check] = wait_until(lambda: health_checker.results)
    assert (check.id, check.device, check.problem) == (id, rig.ids[name], "")
    assert not rig.on_this_machine(name, f"{link.folder}/health-check").exists()


def test_a_device_that_cannot_take_a_file_fails(rig):
    link = rig["host"].link
    (obstacle := rig.on_this_machine("host", f"{link.folder}/health-check")).mkdir()
    try:
        assert "could not be pushed" in problem_of(link)
    finally:
        obstacle.rmdir()
