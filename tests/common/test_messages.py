import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.common.findings import Problem
from edgeweb.protocol.backends import Option
from edgeweb.protocol.logs import log_line

CHOICE = Option(name="mode", type="choice", default="Burst", choices=["Burst", "low"], help="")
COUNT = Option(name="count", type="int", default=1, help="")
SWITCH = Option(name="switch", type="bool", default=True, help="")


@pytest.mark.parametrize(
    ("option", "typed", "value"),
    [(CHOICE, "burst", "Burst"), (CHOICE, "LOW", "low"), (COUNT, " 12", 12), (SWITCH, "Off", False), (SWITCH, 1, True)],
)
def test_an_option_takes_what_people_type_and_its_own_values(option, typed, value):
    assert option.parse(typed) == option.parse(value) == value
    assert type(option.parse(typed)) is type(value)


@pytest.mark.parametrize(
    ("option", "typed"), [(CHOICE, "fast"), (COUNT, "-1"), (COUNT, "²"), (COUNT, True), (SWITCH, "")]
)
def test_an_option_refuses_other_values(option, typed):
    with pytest.raises(Problem, match=f"not a value of {option.name}"):
        option.parse(typed)


@given(st.text(st.characters() | st.sampled_from("\n\r\0\x0b\u2028\ud800")))
def test_every_line_of_any_output_carries_its_label(text):
    lines = log_line("run", text).encode().decode().splitlines(keepends=True)
    assert lines
    assert all(re.fullmatch(r"\d\d:\d\d:\d\d\.\d{3} \[run\] [^\0\n]*\n", line) for line in lines)
