import pytest

TARGETS = {"host": "host", "linux-board": "arm64", "android-board": "SM8650"}


@pytest.fixture(params=TARGETS)
def target(request):
    """The flags that send a job to each device of the shared stack."""
    system = "android" if request.param == "android-board" else "linux"
    return [f"--soc={TARGETS[request.param]}", f"--os={system}"]
