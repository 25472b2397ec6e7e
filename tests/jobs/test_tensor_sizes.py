import pytest

from edgeweb.jobs.models import Job
from edgeweb.modelfiles.signatures import TensorSpec
from tests.support import samples
from tests.support.callers import ok, refusal


@pytest.fixture
def model(make_version):
    def make(shape, output=(1,), dtype="float32"):
        signature = {
            "inputs": [TensorSpec(name="x", dtype=dtype, shape=shape)],
            "outputs": [TensorSpec(name="y", dtype="float32", shape=list(output))],
        }
        return make_version(inspection=samples.INSPECTION.model_copy(update=signature))

    return make


@pytest.mark.parametrize(
    ("declared", "output", "asked", "cause"),
    [
        ([1, "h", "w"], [1], {"shapes": {"x": [1, 100_000, 100_000]}}, "one sample has 40 GB of inputs"),
        ([1, 100_000, 100_000], [1], {}, "'x' (float32 1×100000×100000)"),
        (["batch", 3, 1000, 1000], [1], {"samples": 1000}, "1,000 samples of 12 MB make 12 GB of inputs"),
        ([1, "n"], [1, "n", "n"], {"shapes": {"": [1, 50_000]}}, "one sample has 10 GB of outputs"),
        (None, [1], {"shapes": {"x": [10**10 - 1] * 16}}, "of inputs"),
    ],
)
def test_a_job_with_too_large_tensors_is_refused_as_the_requests_fault(owner, model, declared, output, asked, cause):
    version = model(declared, output)
    sweep = {"socs": ["host"], "request": {"model_version": version.id, **asked}}
    for finding in map(refusal, [owner.ask_for_job(version, **asked), owner.api.post("/sweeps", sweep)]):
        assert (finding["id"], finding["owner"]) == ("tensors-too-large", "request")
        assert cause in finding["cause"]
        assert "limit is 2 GB" in finding["cause"]
    assert not Job.objects.exists()


@pytest.mark.parametrize(("dtype", "most"), [("float32", 25), ("int64", 12), ("uint8", 100), ("bool", 100)])
def test_the_count_that_the_fix_names_is_the_most_that_is_taken(owner, model, monkeypatch, dtype, most):
    monkeypatch.setenv("EDGEWEB_MAX_TENSORS", "1MB")
    version = model([100, 100], dtype=dtype)
    assert f"--samples {most} or fewer" in refusal(owner.ask_for_job(version, samples=most + 1))["fix"]
    ok(owner.ask_for_job(version, samples=most))


def test_supplied_inputs_do_not_lift_the_limit_on_one_sample(owner, model):
    inputs = [owner.api.upload("photo.png", b"resized to the model's shape")]
    finding = refusal(owner.ask_for_job(model(["batch", 3, 100_000, 100_000]), inputs=inputs))
    assert finding["id"] == "tensors-too-large"


def test_more_axes_than_a_runner_takes_are_refused(owner, model):
    version = model(None)
    assert refusal(owner.ask_for_job(version, shapes={"x": [1] * 17}))["id"] == "too-many-axes"
    ok(owner.ask_for_job(version, shapes={"x": [1] * 16}))
