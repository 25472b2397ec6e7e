import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeweb.common import environment
from edgeweb.common.findings import Problem
from edgeweb.sdk.client import Client

TOKEN = "eww_s3same-token"


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET_FILE", str(tmp_path / "secret"))
    return (tmp_path / "secret").write_bytes


@pytest.mark.parametrize("read", [environment.key, environment.secret, environment.token])
@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{}", "\ufeff{}\r\n", "\r\n {}\t\r\n\r\n", "{}\xa0\r"])
def test_a_file_as_an_editor_saves_it_gives_the_clean_value(saved, monkeypatch, read, form):
    saved(form.format(TOKEN).encode())
    monkeypatch.setenv("PASTED", form.format(TOKEN))
    assert read("SECRET") == read("PASTED") == TOKEN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TOKEN.encode("utf-16"), "is not UTF-8"),
        (TOKEN.encode("utf-16-le"), "U+0000 at position 2"),
        (f"{TOKEN}\r\n# for the lab\r\n".encode(), "a line break at position 17"),
        (f"\u201c{TOKEN}\u201d".encode(), "U+201C at position 1"),
        (f"{TOKEN}\u200b".encode(), "U+200B"),
        ("\ufeff\r\n".encode(), "is empty"),
    ],
)
def test_what_cannot_be_a_token_is_named_and_the_token_is_not_shown(saved, content, cause):
    saved(content)
    with pytest.raises(Problem, match="SECRET_FILE") as raised:
        environment.token("SECRET")
    assert cause in str(raised.value)
    assert "s3same" not in str(raised.value)


def test_a_password_may_have_any_letter_and_a_signing_key_several_lines(saved):
    saved("postgres://me:sésame ouvre@localhost/jobs\n".encode())
    assert environment.secret("SECRET") == "postgres://me:sésame ouvre@localhost/jobs"
    saved(b"first\r\nsecond\r\n")
    assert environment.key("SECRET") == "first\nsecond"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(max_size=8) | st.text(max_size=8).map(str.encode))
def test_any_file_gives_a_token_that_a_header_can_hold_or_a_problem(saved, content):
    saved(content)
    try:
        token = environment.token("SECRET")
    except Problem:
        return
    with Client("http://127.0.0.1", token).http as http:
        assert http.headers["Authorization"].encode("ascii").split() == [b"Bearer", token.encode()]
