from edgeweb.scheduling.uptime import Uptime


def test_a_hang_or_a_clock_that_is_set_back_starts_the_count_again():
    readings = iter([0, 5, 10, 40, 45, 20, 21])
    uptime = Uptime(longest_gap=10, clock=lambda: next(readings))
    assert [uptime.seconds() for _ in range(6)] == [5, 10, 0, 5, 0, 1]
