import runpy

import pytest

from edgeweb.common.findings import Problem

pytestmark = pytest.mark.filterwarnings("ignore:.*found in sys.modules")


def test_database_url_selects_postgresql_with_a_pool(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://edgeweb:secret@localhost/jobs")
    database = runpy.run_module("edgeweb.settings")["DATABASES"]["default"]
    assert (database["ENGINE"], database["NAME"]) == ("django.db.backends.postgresql", "jobs")
    assert database["OPTIONS"]["pool"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "secret"),
        ("DATABASE_URL", "mysql://me:secret@localhost/jobs"),
        ("DATABASE_URL", "postgres://me:secret@localhost:port/jobs"),
        ("EDGEWEB_MAX_UPLOAD", "lots"),
        ("EDGEWEB_MAX_UPLOAD", "9" * 400),
        ("EDGEWEB_LEASE_SECONDS", "0"),
        ("EDGEWEB_LEASE_SECONDS", "nan"),
    ],
)
def test_a_bad_setting_is_named_and_no_password_is_shown(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(Problem, match=name) as raised:
        runpy.run_module("edgeweb.settings")
    assert "secret" not in str(raised.value)
