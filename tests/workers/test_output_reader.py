"""The reader that each bundle carries, checked against the worker's own files."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from workers.bundle import read_outputs
from workers.exchange import tensors
from workers.samples.archive import write_npz


@pytest.fixture
def read(tmp_path):
    def after_a_run(names, samples, *arguments, cut=0):
        (tmp_path / "out").mkdir(exist_ok=True)
        tensors.write(path := tmp_path / "out/outputs.tensors", samples)
        path.write_bytes(path.read_bytes()[: -cut or None])
        (tmp_path / "manifest.json").write_text(json.dumps({"outputs": [{"name": name} for name in names]}))
        command = [sys.executable, "-I", "-S", shutil.copy(read_outputs.__file__, tmp_path), *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return after_a_run


@pytest.mark.parametrize("shapes", [[(2, 3)], [()], [(3,), (3,)], [(1, 2), (0, 2)]])
def test_it_lays_out_every_type_as_the_job_does(read, shapes, tmp_path):
    random = np.random.default_rng(0)
    samples = [[np.asarray(random.random(shape) * 100).astype(dtype) for dtype in tensors.DTYPES] for shape in shapes]
    write_npz(tmp_path / "job.npz", tensors.DTYPES, samples)
    assert read(tensors.DTYPES, samples, "--compare=job.npz", "--npz=ours.npz").returncode == 0
    ours, jobs = np.load(tmp_path / "ours.npz"), np.load(tmp_path / "job.npz")
    assert list(ours) == list(jobs)
    for name in jobs:
        np.testing.assert_array_equal(ours[name], jobs[name], strict=True)


def test_it_shows_the_first_values(read):
    assert (
        read(["y"], [[np.arange(10, dtype=np.float16) / 2]]).stdout == "y: float16 (10,) 0 0.5 1 1.5 2 2.5 3 3.5 ...\n"
    )


def test_a_nan_another_shape_and_an_absent_output_are_differences(read, tmp_path):
    np.savez(tmp_path / "job.npz", a=np.array([1.0, 2.0]), b=np.zeros(3), c=np.zeros(1))
    finished = read(["a", "b"], [[np.array([3.0, np.nan]), np.zeros(2)]], "--compare=job.npz")
    assert (finished.returncode, finished.stdout.splitlines()) == (
        1,
        [
            "a differs in 2 of 2 values, by up to nan",
            "b is float64 (2,), and not float64 (3,)",
            "c is in only one of the two",
        ],
    )


def test_a_file_that_was_cut_short_is_named(read):
    finished = read(["y"], [[np.zeros(4)]], cut=3)
    assert (finished.returncode, "ends inside a tensor" in finished.stderr) == (2, True)
