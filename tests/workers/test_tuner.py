"""The tuning loop's decisions, with a device whose times and faults are given."""

from types import SimpleNamespace

import pytest

from edgeweb.common.findings import problem
from edgeweb.protocol.results import Accuracy, OperatorTime, Result, Stage, Tuning
from workers.attempts.attempt import Step
from workers.exchange.tuning import Records, Trial, Tuned, TuneRequest
from workers.host.context import Context
from workers.runner.protocol import Report
from workers.running.session import RunResult
from workers.tuning import tuner as tuning
from workers.verification.verify import Verified

FATAL_ROWS = 3


def ran(milliseconds, **operators):
    report = Report(load_ms=1, first_run_ms=1, samples_ms=[milliseconds], peak_memory_bytes=1)
    return RunResult(None, report, [OperatorTime(name=name, type="", ms=ms, share=0) for name, ms in operators.items()])


class Scripted(tuning.Tuner):
    """Each further row halves the kernel's time, and one number of rows crashes the runner."""

    def __init__(self, folder, trials):
        self.published, self.installed, self.result, self._records = [], [], Result(), Records()
        self._attempt = SimpleNamespace(
            scratch=folder, publish=lambda path: self.published.append(path.name), reporter=SimpleNamespace(update=id)
        )
        request = SimpleNamespace(options={"tune_trials": trials}, is_gated=True)
        self._session = SimpleNamespace(
            request=request, plan=SimpleNamespace(result=self.result), install=self.installed.append
        )
        self._inference = None
        self._step, self._summary = Step(Context(), stage=Stage(name="run")), Tuning()
        self._exporter, self._request = None, TuneRequest(kernels=folder, options={}, records=self._records)

    def build(self, _attempt, _step, _exporter, request):
        untried = [
            {"rows": rows}
            for rows in range(1, 99)
            if {"rows": rows} not in [it.knobs for it in request.records.records]
        ]
        chosen = [{}, *untried[: request.trials]] if request.trials else [request.records.best()["k"].knobs]
        self.batch = {
            f"trial_{number}": Trial(kernel="k", name="conv", knobs=knobs) for number, knobs in enumerate(chosen)
        }
        return self._attempt.scratch, Tuned(main="model.so", trials=self.batch)

    def _time(self, batch):
        rows = {name: trial.knobs.get("rows", 0) for name, trial in self.batch.items()}
        return {} if FATAL_ROWS in rows.values() else {name: 0.5**count for name, count in rows.items()}

    def _try(self, replaced):
        return ran(1)


@pytest.fixture
def tuner(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    scripted = Scripted(tmp_path, 10)
    monkeypatch.setattr(tuning, "compile_kernels", scripted.build)
    monkeypatch.setattr(tuning, "compare", lambda *_: (Verified(accuracy=Accuracy(verdict="fail")), None))
    return scripted


def test_a_trial_that_crashes_is_found_and_costs_no_other_its_turn(tuner):
    tuner.improve_on(ran(0.5, conv=8))
    ratios = {record.knobs["rows"]: record.ratio for record in tuner._records.records}
    assert ratios == {rows: None if rows == FATAL_ROWS else 0.5**rows for rows in range(1, 11)}
    assert (tuner._summary.kept, tuner.published) == ("default", ["tuning-records.json"])


def test_a_faster_build_with_wrong_outputs_is_dropped_and_removed_from_the_records(tuner):
    default = ran(10, conv=8)
    assert tuner.improve_on(default) is default
    assert tuner._records.best()["k"].knobs == {"rows": 9}
    assert "outputs were wrong" in tuner.result.notes[0]
    assert tuner.installed == [{}]  # The default build is on the device again, for a gate's further rounds.


def test_a_compiler_that_fails_leaves_the_default_build(tuner, monkeypatch):
    def fail(*_):
        raise problem("tuning-failed", "model", "No.", "Report it.")

    monkeypatch.setattr(tuning, "compile_kernels", fail)
    default = ran(10, conv=8)
    assert (tuner.improve_on(default) is default, tuner.published) == (True, [])
