import atexit
import os
import shutil
import signal
import tempfile
from pathlib import Path

import hypothesis
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A shell starts background jobs with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The first process makes it, and those that it starts inherit the name.
if "EDGEWEB_TESTS_FOLDER" not in os.environ:
    os.environ["EDGEWEB_TESTS_FOLDER"] = tempfile.mkdtemp(prefix="edgeweb-tests-")
    atexit.register(shutil.rmtree, os.environ["EDGEWEB_TESTS_FOLDER"], ignore_errors=True)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

pytest_plugins = ["tests.support.fixtures", "tests.support.people"]


@pytest.fixture(scope="session")
def cases():
    """The folder of public sample models, which the repository does not hold."""
    if not os.environ.get("EDGEWEB_CASES"):
        pytest.skip("EDGEWEB_CASES does not name a folder of sample models")
    return Path(os.environ["EDGEWEB_CASES"])
