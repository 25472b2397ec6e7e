import logging
import runpy

import pytest

from edgeweb.common.findings import Problem
from edgeweb.launch.programs import worker_environment
from edgeweb.web.secrets import new_secret
from tests.support.stack import ROOT


def load(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return runpy.run_path(str(ROOT / "edgeweb/settings.py"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EDGEWEB_BROKER_URL", "redis://:sesame/7@127.0.0.1/0"),
        ("EDGEWEB_BROKER_URL", "redis://:7/sesame@127.0.0.1/0"),
        ("EDGEWEB_BROKER_URL", "sesame@127.0.0.1"),
        ("EDGEWEB_PUBLIC_URL", "edgeweb.example"),
        ("EDGEWEB_PUBLIC_URL", "https://edgeweb.example/lab"),
        ("EDGEWEB_PUBLIC_URL", "https://kim:sesame@edgeweb.example"),
        ("EDGEWEB_SECRET_KEY_FILE", "sesame"),
        ("EDGEWEB_SECRET_KEY_FILE", "/dev/null"),
        ("EDGEWEB_S3_BUCKET", "without-keys"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(monkeypatch, name, value):
    with pytest.raises(Problem, match=name) as refused:
        load(monkeypatch, **{name: value})
    assert "sesame" not in repr(refused.value.findings)


def test_a_secret_comes_from_its_variable_or_its_file_but_not_both(monkeypatch, tmp_path):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    (tmp_path / "url").write_text("postgres://kim:sesame@127.0.0.1/lab\n")
    assert load(monkeypatch, DATABASE_URL_FILE=tmp_path / "url")["DATABASES"]["default"]["PASSWORD"] == "sesame"
    with pytest.raises(Problem, match="Both"):
        load(monkeypatch, DATABASE_URL="sqlite:///other")


def test_a_worker_is_not_told_where_the_servers_secrets_are(monkeypatch):
    names = {"DATABASE_URL_FILE", "EDGEWEB_SECRET_KEY_FILE", "EDGEWEB_BROKER_URL_FILE", "EDGEWEB_S3_SECRET_KEY"}
    for name in names:
        monkeypatch.setenv(name, "secret")
    assert not names & worker_environment().keys()


def test_the_log_hides_passwords_and_links_even_in_a_traceback():
    link, error = new_secret("link"), ValueError("redis://:sesame@127.0.0.1/0 is down")
    record = logging.makeLogRecord({"msg": f"GET /sign-in/{link} failed", "exc_info": (ValueError, error, None)})
    (handler,) = [each for each in logging.getLogger().handlers if each.name == "stderr"]
    assert handler.format(record).endswith("GET /sign-in/link_*** failed\nValueError: redis://:***@127.0.0.1/0 is down")
