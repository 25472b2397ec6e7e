import contextlib
import hashlib
import json
import os
import pty
import signal

import numpy as np
import onnxruntime
import pytest

from tests.support import models
from tests.support.stack import HOST, UNTIL_TIME_IS_UP, followed_job_id, refusal_of


def stored_files(stack):
    return set((stack.home / "files").rglob("*"))


def test_the_result_is_on_stdout_and_the_log_on_stderr(stack, cnn):
    finished = stack.cli("deploy", cnn, *HOST)
    assert finished.returncode == 0, finished.stderr
    for words in ("succeeded: cnn v", "hardware", "p50", "Peak memory", "scores  pass", "generated", stack.url):
        assert words in finished.stdout
    assert "emulated" not in finished.stdout
    assert "[job] The job succeeded" in finished.stderr
    assert "\x1b" not in finished.stdout + finished.stderr


def test_times_from_a_virtual_board_are_marked(stack, cnn):
    finished = stack.cli("deploy", cnn, "--soc=sm8650", "--os=android", "--backend=onnxruntime-cpu", "--runs=2")
    assert "over 2 runs (emulated)" in finished.stdout, finished.stderr
    assert "(emulated)" in stack.cli("jobs", "--limit=1").stdout


def test_flags_reach_the_job(stack, cnn):
    flags = "--runs=7 --warmup=0 --threads=2 --max-seconds=30 --samples=3 --precision=fp32 --run-on=device --name=Named"
    job = stack.deploy(cnn, *flags.split(), "--shape", "image=[2, 3, 16, 16]")
    asked = {"runs": 7, "warmup": 0, "threads": 2, "max_seconds": 30, "samples": 3, "precision": "fp32"}
    assert (asked | {"run_on": "device", "shapes": {"image": [2, 3, 16, 16]}}).items() <= job["request"].items()
    assert job["model"]["name"] == "Named"
    assert (job["result"]["latency_ms"]["count"], job["result"]["accuracy"]["samples"]) == (7, 3)


def test_downloaded_outputs_are_the_models_answer_to_the_given_inputs(stack, cnn, tmp_path):
    image = np.random.default_rng(1).normal(size=(1, 3, 16, 16)).astype(np.float32)
    np.savez(tmp_path / "given.npz", image=image)
    folder = tmp_path / "new" / "folder"
    job = stack.deploy(cnn, "--inputs", tmp_path / "given.npz", "--download", folder)

    saved = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}
    assert saved == {artifact["name"]: artifact["sha256"] for artifact in job["artifacts"]}
    expected = onnxruntime.InferenceSession(cnn).run(None, {"image": image})[0]
    np.testing.assert_allclose(np.load(folder / "outputs.npz")["scores"], expected, rtol=1e-4, atol=1e-4)


def test_a_failed_job_exits_1_explains_itself_and_still_downloads(stack, cnn, tmp_path):
    np.savez(tmp_path / "wrong.npz", image=np.zeros((1, 3, 9, 9), np.float32))
    finished = stack.cli("deploy", cnn, *HOST, "--inputs", tmp_path / "wrong.npz", "--download", tmp_path / "out")
    assert finished.returncode == 1, finished.stderr
    assert "Failed in export; the cause lies with the request" in finished.stdout
    assert "Fix: " in finished.stdout
    assert "The job failed" in (tmp_path / "out" / "log.txt").read_text()


def test_a_build_only_job_says_that_it_did_not_run(stack, cnn):
    finished = stack.cli("deploy", cnn, *HOST, "--run-on=none")
    assert finished.returncode == 0, finished.stderr
    assert "built only, not run" in finished.stdout


def test_a_file_name_need_not_be_text(stack, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9\n.onnx")
    models.small_cnn(tmp_path / "plain.onnx").rename(path)
    assert stack.deploy(path)["model"]["name"] == "caf__"


def test_ctrl_c_leaves_the_job_running_and_says_how_to_cancel_it(stack, cnn):
    with stack.start_cli("deploy", cnn, *HOST, *UNTIL_TIME_IS_UP) as command:
        job_id = followed_job_id(command)
        stack.wait_for_stage(job_id, "run")
        command.send_signal(signal.SIGINT)
        said = command.stderr.read()
    assert command.returncode == 130
    assert f"`edgeweb cancel {job_id}`" in said
    assert stack.job(job_id)["status"] == "running"
    assert refusal_of(stack.cli("download", job_id, "out", "--json"))["id"] == "job-not-finished"
    assert stack.cli("cancel", job_id).stdout == f"Job {job_id} is cancelled.\n"


def test_a_cancelled_job_exits_1(stack, cnn):
    with stack.start_cli("deploy", cnn, *HOST, *UNTIL_TIME_IS_UP, "--json") as command:
        stack.client.post(f"/jobs/{followed_job_id(command)}/cancel")
        stdout, _ = command.communicate()
    assert (command.returncode, json.loads(stdout)["status"]) == (1, "cancelled")


def test_a_terminal_shows_progress_and_colour(stack, tmp_path):
    screen, terminal = pty.openpty()
    model = models.small_cnn(tmp_path / "watched.onnx", seed=41)
    variables = {"TERM": "xterm", "NO_COLOR": ""}
    with stack.start_cli("deploy", model, *HOST, env=variables, stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        # Reading a terminal fails once its last writer has gone.
        with os.fdopen(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):
            while chunk := reader.read(4096):
                shown += chunk
    assert b"\rUploading watched.onnx: 0%" in shown
    assert b"\rInspecting the model" in shown
    assert b"\x1b[32msucceeded" in shown


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--soc=SM0000"], "unknown-soc"),
        (["--soc=MT6989"], "no-device"),
        (["--backend=abacus"], "unknown-backend"),
        (["--device=absent"], "unknown-device"),
        (["--option=colour=red"], "unknown-option"),
        (["--runs=0"], "bad-value"),
        (["--max-seconds=nan"], "bad-value"),
        (["--shape=image=big"], "bad-shape"),
        (["--inputs=absent.npz"], "file-not-found"),
        (["--calibration=."], "not-a-file"),
        (["--download=up.log/inside"], "cannot-save"),
    ],
)
def test_a_request_that_cannot_succeed_is_refused_before_the_upload(stack, tmp_path, flags, expected):
    model = models.small_cnn(tmp_path / "never-sent.onnx", seed=42)
    before = stored_files(stack)
    assert refusal_of(stack.cli("deploy", model, *HOST, *flags, "--json"))["id"] == expected
    assert stored_files(stack) == before


def test_a_file_that_is_no_model_is_refused_in_words(stack, tmp_path):
    (tmp_path / "notes.onnx").write_text("Dear diary")
    finished = stack.cli("deploy", tmp_path / "notes.onnx", *HOST)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "notes.onnx is not a model" in finished.stderr


def test_a_model_that_fails_its_inspection_is_refused(stack, tmp_path):
    model = models.from_text(tmp_path / "broken.onnx", "g (float[2] x) => (float[2] y) { y = Relu (absent) }")
    assert refusal_of(stack.cli("deploy", model, *HOST, "--json"))["owner"] == "model"


def test_a_shape_that_does_not_fit_is_refused(stack, cnn):
    assert refusal_of(stack.cli("deploy", cnn, *HOST, "--shape=image=1x3x9x9", "--json"))["id"] == "wrong-input-shape"
