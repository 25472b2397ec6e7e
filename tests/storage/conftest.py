import runpy

import pytest

from tests.support import production
from tests.support.stack import ROOT


@pytest.fixture(scope="package")
def bucket_variables():
    with production.s3_server() as new_bucket:
        yield new_bucket("store")


@pytest.fixture
def use_bucket(bucket_variables, settings, monkeypatch):
    def use():
        for name, value in bucket_variables.items():
            monkeypatch.setenv(name, value)
        settings.BUCKET = runpy.run_path(str(ROOT / "edgeweb/settings.py"))["BUCKET"]

    return use


@pytest.fixture(params=["home", "bucket"])
def place(request, use_bucket):
    if request.param == "bucket":
        use_bucket()
    return request.param
