"""Whole jobs that are scored on a task."""

import csv
import io

import numpy as np
import pytest

from tests.deployments.support import BRIEFLY, arrays, artifact, failure_of, passed, refused, saved, stage, unverified
from tests.scoring import models
from tests.support.models import from_text

BOARD = ("--soc=SM8650", "--os=android")


def table(stack, job, name):
    return list(csv.DictReader(io.StringIO(artifact(stack, job, name).decode())))


def top1(job):
    found = job["result"]["metrics"]["top1"]
    return found["value"], found["original"]


def test_a_large_set_goes_through_in_parts_and_every_file_keeps_its_name(stack, tmp_path):
    # A picture is 1.8 MB as a tensor, and 75 of them do not fill their last batch.
    model = models.colour_classifier(tmp_path / "m.onnx", batch=2, side=384)
    folder = models.colour_folders(tmp_path / "set", 75, misfiled=(4, 11, 74))
    job = passed(stack.deploy(model, "--inputs", folder, "--labels=folders", *BRIEFLY))
    task = job["result"]["task"]
    assert (top1(job), task["name"], task["guessed"], task["samples"]) == ((0.96, 0.96), "classification", True, 75)
    rows = table(stack, job, "predictions.csv")
    assert {row["file"] for row in rows if row["label"] != row["device"]} == {
        "set/red/4.png",
        "set/blue/11.png",
        "set/blue/74.png",
    }
    first, outputs = table(stack, job, "samples.csv"), arrays(stack, job, "outputs.npz")["scores"].reshape(-1, 3)
    assert 20 < len(first) < 50
    assert [int(row["file"].rpartition("/")[2][:-4]) % 3 for row in first] == outputs.argmax(1)[: len(first)].tolist()
    assert stack.client.http.get(f"/jobs/{job['id']}/log").text.count("The device has answered") == 2
    assert max(path.stat().st_size for path in stack.home.glob("**/team-*/store/*")) < 100e6


@pytest.mark.large
@pytest.mark.parametrize("place", [(), BOARD])
def test_int8_is_scored_beside_the_upload_whose_answers_are_computed_once(stack, tmp_path, place):
    model = models.colour_classifier(tmp_path / "m.onnx", side=384 + len(place))
    flags = (
        "--inputs",
        models.colour_folders(tmp_path / "set", 80, misfiled=(3,)),
        "--labels=folders",
        *place,
        *BRIEFLY,
    )
    first, second = (passed(stack.deploy(model, *flags, *more)) for more in ((), ("--precision=int8",)))
    assert top1(first) == top1(second) == (79 / 80, 79 / 80)
    assert first["result"]["task"]["scored_on"] == second["result"]["task"]["scored_on"]
    assert "Found the answers in the cache" in stack.client.http.get(f"/jobs/{second['id']}/log").text


def outlier_model(path, gain):
    """A classifier with one huge score, which leaves int8 few steps for the others."""
    graph = "m (float[1,4] x) => (float[1,4] y) { y = Gemm (x, dense) }"
    return from_text(path, graph, dense=np.diag([1, 1, 1, -gain]).astype(np.float32))


@pytest.mark.large
def test_the_task_decides_whether_a_loss_matters(stack, tmp_path):
    generator, right = np.random.default_rng(0), np.arange(150) % 3
    x = np.hstack([generator.random((150, 3)) * 0.3 + np.eye(3)[right], generator.random((150, 1))]).astype("f")
    np.save(labels := tmp_path / "y.npy", right)
    flags = ("--inputs", saved(tmp_path / "x.npz", x=x), "--precision=int8", *BRIEFLY)
    coarse, ruined = outlier_model(tmp_path / "coarse.onnx", 110), outlier_model(tmp_path / "ruined.onnx", 3000)
    assert failure_of(stack.deploy(coarse, *flags))["id"] == "quantization-loss"
    job = passed(stack.deploy(coarse, *flags, "--labels", labels))
    assert job["result"]["end_to_end"][0]["rule"] == "the score in classification"
    assert (
        failure_of(stack.deploy(coarse, *flags, "--labels", labels, "--loss-limit=1e-3"))["id"] == "quantization-loss"
    )
    for truth in (("--labels", labels), ("--task=classification",)):
        finding = failure_of(job := stack.deploy(ruined, *flags, *truth))
        assert (finding["id"], job["result"]["task"]["verdict"]) == ("quantization-loss", "fail")
        assert finding["cause"] == job["result"]["why"]


@pytest.mark.large
def test_masks_choose_segmentation_and_the_whole_image(stack, tmp_path):
    images, masks = models.striped_scenes(tmp_path, 4)
    job = passed(
        stack.deploy(models.colour_segmenter(tmp_path / "m.onnx"), "--inputs", images, "--labels", masks, *BRIEFLY)
    )
    assert (job["result"]["task"]["name"], job["result"]["metrics"]["miou"]["value"]) == ("segmentation", 1)


@pytest.mark.large
def test_a_task_needs_no_labels_and_wrong_preprocessing_or_task_is_reported(stack, tmp_path):
    model, folder = models.colour_classifier(tmp_path / "m.onnx"), models.colour_folders(tmp_path / "set", 30)
    assert top1(passed(stack.deploy(model, "--task=classification", *BRIEFLY))) == (1, 1)
    wrong_order = unverified(
        stack.deploy(model, "--inputs", folder, "--labels=folders", "--preprocess=bgr mean=0,9,0", *BRIEFLY)
    )
    assert "near chance" in wrong_order["result"]["why"]
    misfit = stack.deploy(model, "--inputs", folder, "--task=segmentation")
    assert (failure_of(misfit)["id"], stage(misfit, "run")["status"]) == ("task-misfit", "skipped")
    assert refused(stack, model, "--labels=folders")["id"] == "labels-without-inputs"
