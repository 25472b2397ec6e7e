"""Which programs a worker starts while it inspects a model."""

import contextlib
import os
from unittest.mock import Mock

import pytest

from tests.deployments.support import BRIEFLY, passed, refused
from tests.support.models import from_text
from tests.support.stack import Stack
from workers.backends.registry import BACKENDS
from workers.formats.registry import FORMATS
from workers.pipeline.standbys import first_programs, started
from workers.sandbox.programs import Program


@pytest.mark.parametrize(
    ("backend", "format", "entries"),
    [
        ("executorch-xnnpack", "pt2", ["backends.executorch.xnnpack.exporter:export", "formats.pytorch.reference:run"]),
        ("onnxruntime-cpu", "pt2", ["formats.pytorch.reference:run", "formats.pytorch.to_onnx:convert"]),
        ("executorch-xnnpack", "onnx", []),
        ("onnxruntime-cpu", "huggingface", []),
    ],
)
def test_standbys_are_the_first_programs_that_the_job_will_run(backend, format, entries):
    assert [program.entry.removeprefix("workers.") for program in first_programs(BACKENDS[backend], format)] == entries


@pytest.mark.parametrize("backend", BACKENDS)
def test_choosing_standbys_never_fails_an_inspection(backend):
    assert {len(first_programs(BACKENDS[backend], format)) for format in FORMATS} <= {0, 2}


def test_a_standby_that_cannot_start_fails_no_inspection(tmp_path, monkeypatch):
    monkeypatch.setattr(Program, "stand_by", failing := Mock(side_effect=OSError("No space left on device")))
    attempt = Mock(assignment=Mock(backend="onnxruntime-cpu"), scratch=tmp_path)
    with started(attempt, "onnx"):
        pass
    failing.assert_called()


@pytest.mark.parametrize(("cores", "at_once"), [(1, 0), (2, 1), (8, 2)])
def test_standbys_leave_the_inspection_a_core(tmp_path, monkeypatch, cores, at_once):
    monkeypatch.setattr(Program, "stand_by", stand_by := Mock())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    with started(Mock(assignment=Mock(backend="onnxruntime-cpu"), scratch=tmp_path), "onnx"):
        assert stand_by.call_count == at_once
    assert stand_by.call_count == 2


def test_a_deploy_starts_standbys_and_its_job_uses_or_ends_them(cnn, tmp_path):
    with Stack() as stack:
        stack.cli("install", "onnxruntime-cpu").check_returncode()
        home = stack.home / "worker"

        def folders(pattern="scratch/standby-*/outputs"):
            return {folder.stat().st_ino for folder in home.glob(pattern)}

        # It is refused after the inspection, so they go on waiting.
        refused(stack, cnn, "--shape=absent=1")
        with contextlib.ExitStack() as opened:
            for folder in home.glob("scratch/standby-*/outputs"):
                opened.callback(os.close, os.open(folder, os.O_PATH))  # So that no other folder gets its number.
            waiting = folders()
            assert len(waiting) == 2
            passed(stack.deploy(cnn, *BRIEFLY))
            assert waiting == folders("teams/*/reference/*/") | folders("teams/*/export/*/")

        # Under another name the model is inspected again, but its job finds everything in the cache.
        passed(stack.deploy(cnn, "--name=other", *BRIEFLY))
        assert not folders()

        broken = from_text(tmp_path / "broken.onnx", "g (float[1] x) => (float[1] y) { y = Relu(absent) }")
        assert refused(stack, broken)["owner"] == "model"
        assert not folders()
