"""Tuning: batches of trials on the leased device, and then a race of the tuned build against the default."""

import math
import statistics
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from edgeweb.common.files import NamedFile
from edgeweb.common.findings import Problem, in_words, problem
from edgeweb.common.units import format_milliseconds, plural
from edgeweb.protocol.backends import TUNE_MINUTES, TUNE_TRIALS, TUNING_RECORDS
from edgeweb.protocol.results import Result, Tuning
from workers.attempts.attempt import Attempt, Step
from workers.backends.base import Exporter
from workers.bundle import archive, packing
from workers.devices.base import Payload
from workers.exchange.messages import EXPORTED, READABLE
from workers.exchange.tuning import Record, Records, Tuned, TuneRequest
from workers.pipeline.plan import TuningPlan
from workers.runner import protocol
from workers.running.session import DeviceSession, RunResult
from workers.workloads.inference.verify import compare

# Each batch pays for starting the compiler. The first is small, so that the plot soon has a point.
_FIRST_BATCH, _BATCH = 8, 24
_BATCH_SECONDS = 60
_MOST_FAILED_BATCHES = 8  # In a row.
_MOST_POINTS = 1000
_OF_THE_MODEL = ("input", "output", "samples", "warmup", "runs", "seconds", *protocol.STATE_KEYS)


def is_wanted(attempt: Attempt, exporter: Exporter) -> bool:
    request, target = attempt.assignment.request, attempt.assignment.target
    assert request
    assert target
    has_budget = any(request.options.get(name) for name in (TUNE_TRIALS, TUNE_MINUTES))
    if has_budget and not (exporter.tuner and target.runs_on):
        reason = "has no device to measure on" if exporter.tuner else "cannot be tuned with its other options"
        raise problem("cannot-tune", "request", f"This job {reason}.", f"Leave {TUNE_TRIALS} and {TUNE_MINUTES} out.")
    return bool(exporter.tuner and (has_budget or target.tuning_records))


def build_unraced(attempt: Attempt, step: Step, exporter: Exporter, kernels: Path, result: Result) -> Path | None:
    """For a job that runs nothing, and so takes the records' word."""
    assert attempt.assignment.target
    records = _load(attempt, attempt.assignment.target.tuning_records)
    order = TuneRequest(kernels=kernels, options=dict(exporter.options), records=records)
    try:
        folder, tuned = _build(attempt, step, exporter, order)
    except Problem as failure:
        result.notes.append(f"The team's tuning records could not be applied, so this is the default build. {failure}")
        return None
    kept = "tuned" if tuned.trials else "default"
    result.tuning = Tuning.model_validate(
        {"records_loaded": len(records.records), "tuned_kernels": len(tuned.trials), "kept": kept}
    )
    return folder if tuned.trials else None


class Tuner:
    def __init__(self, session: DeviceSession, plan: TuningPlan, payloads: Sequence[Payload], step: Step) -> None:
        self._bench, self._payloads, self._step, self._attempt = session, payloads, step, session.attempt
        self._exporter = session.backend.exporter(plan.destination)
        self._records = _load(self._attempt, plan.records)
        self._order = TuneRequest(
            kernels=self._attempt.files.fetch(plan.kernels), options=dict(self._exporter.options), records=self._records
        )
        self._summary = session.plan.result.tuning = Tuning(records_loaded=len(self._records.records))

    def improve_on(self, default: RunResult) -> RunResult:
        """Returns the run of the faster build. Nothing that goes wrong in tuning fails a job."""
        log, kept = self._step.context.log, default
        self._summary.default_ms = _median(default)
        log(f"Loaded {plural(self._summary.records_loaded, 'tuning record')} of the team's")
        loaded = list(self._records.records)
        try:
            self._search({operator.name: operator.ms for operator in default.operators})
            kept = self._race(default) if self._records.best() else default
        except Problem as failure:
            if failure.transient:
                raise
            log(in_words(failure.findings))
            self._bench.plan.result.notes.append(f"Tuning ended early, so the default build was kept. {failure}")
        if self._records.records != loaded:
            (path := self._attempt.scratch / TUNING_RECORDS).write_text(self._records.model_dump_json(indent=1))
            self._attempt.publish(path)
        log(f"Tuning: {self._summary.summary}")
        return kept

    def _search(self, milliseconds: dict[str, float]) -> None:
        options, summary = self._bench.request.options, self._summary
        most_trials, minutes = int(options.get(TUNE_TRIALS, 0)), int(options.get(TUNE_MINUTES, 0))
        if not (most_trials or minutes):
            return
        deadline, size, failures = time.monotonic() + (minutes * 60 or math.inf), _FIRST_BATCH, 0
        shares: dict[str, float] = {}
        self._plot(summary.default_ms or 0)
        while time.monotonic() < deadline and (
            count := min(size, most_trials - summary.trials) if most_trials else size
        ):
            order = self._order.model_copy(update={"trials": count, "milliseconds": milliseconds})
            folder, batch = _build(self._attempt, self._step, self._exporter, order)
            if not batch.trials:
                self._step.context.log(
                    "Nothing is left to try" if milliseconds else "No kernel was timed, so none is tuned"
                )
                return
            found = list(_records_of(batch, times := self._time(folder)))
            failures = 0 if times else failures + 1
            if failures > _MOST_FAILED_BATCHES:
                raise problem(
                    "tuning-failed", "device", "One batch of trials after another failed.", "See the lines above."
                )
            # One bad trial fails its whole batch, so halving finds it and spares the others.
            size = _BATCH if times else max(len(found) // 2, 1)
            if times or len(found) == 1:
                self._records.add(found)
                summary.trials += len(found)
                shares |= {record.kernel: milliseconds[record.name] / sum(milliseconds.values()) for record in found}
                saved = sum(
                    shares.get(kernel, 0) * (1 - (best.ratio or 1)) for kernel, best in self._records.best().items()
                )
                self._plot((summary.default_ms or 0) * (1 - saved))

    def _time(self, batch: Path) -> dict[str, float]:
        """Empty if the batch failed, which a trial that is too much for the device can cause."""
        source = next(each.source for each in self._payloads if each.path == protocol.MANIFEST)
        kept = [
            line for line in source.read_text().splitlines(keepends=True) if line.split(" ")[0] not in _OF_THE_MODEL
        ]
        own = protocol.manifest([("samples", 1), ("warmup", 0), ("runs", 1), ("seconds", _BATCH_SECONDS)])
        (manifest := self._attempt.scratch / "batch-manifest").write_text("".join(kept) + own)
        ran = self._try({protocol.MANIFEST: manifest, **_model_in(batch)})
        return {operator.name: operator.ms for operator in ran.operators} if ran else {}

    def _race(self, default: RunResult) -> RunResult:
        folder, tuned = _build(self._attempt, self._step, self._exporter, self._order)
        self._summary.tuned_kernels = len(tuned.trials)
        ran = self._try(_model_in(folder)) if tuned.trials else None
        self._summary.tuned_ms = _median(ran) if ran else None
        if ran is None or _median(ran) >= _median(default):
            return default
        plan = self._bench.plan
        if compare(self._attempt, plan, ran.outputs, self._step.context)[0].is_wrong:
            # Any of them may be the cause, so no later job takes one.
            self._records.add(Record(**dict(trial), ratio=None) for trial in tuned.trials.values())
            plan.result.notes.append("The tuned build was faster, but its outputs were wrong, so the default was kept.")
            return default
        self._summary.kept = "tuned"
        plan.result.model_bytes = sum(path.stat().st_size for path in _model_in(folder).values())
        self._attempt.publish(*_model_in(folder).values(), *folder.glob(f"{READABLE}/*"))
        self._repack({each.path: each.source for each in self._payloads} | _model_in(folder))
        return ran

    def _repack(self, files: dict[str, Path]) -> None:
        shipment, folder = self._bench.plan.shipment, self._attempt.scratch
        shipment.manifest.tuned = True
        packing.pack(shipment, files, folder, self._step.context)
        self._attempt.publish(folder / archive.ARCHIVE)

    def _try(self, replaced: dict[str, Path]) -> RunResult | None:
        self._bench.install_over(self._payloads, replaced)
        try:
            return self._bench.run(self._step.context, trials=protocol.MANIFEST in replaced)
        except Problem as failure:
            if failure.transient:
                raise
            self._step.context.log(f"That build is left out. {in_words(failure.findings[:1]).splitlines()[0]}")
            return None

    def _plot(self, best_ms: float) -> None:
        """The figure is the default's median, less what the best trials save of each kernel's share of it."""
        stage, trials = self._step.stage, self._summary.trials
        assert stage
        stage.tuning = [*stage.tuning[:: 1 + len(stage.tuning) // _MOST_POINTS], (trials, best_ms)]
        self._attempt.reporter.update(stage)
        self._step.context.log(f"After {plural(trials, 'trial')}, the best is about {format_milliseconds(best_ms)}")


def _load(attempt: Attempt, files: Sequence[NamedFile]) -> Records:
    records = Records()
    for file in files:
        records.add(Records.model_validate_json(attempt.files.fetch(file).read_bytes()).records)
    return records


def _build(attempt: Attempt, step: Step, exporter: Exporter, order: TuneRequest) -> tuple[Path, Tuned]:
    assert exporter.tuner
    # What it found in the cache says nothing of the stage, in which the device really runs.
    return Step(step.context).run(attempt.cache, "trials" if order.trials else "tuning", exporter.tuner, order)


def _records_of(batch: Tuned, times: dict[str, float]) -> Iterable[Record]:
    defaults = {trial.kernel: times.get(name) for name, trial in batch.trials.items() if not trial.knobs}
    for name, trial in batch.trials.items():
        if trial.knobs:
            own, default = times.get(name), defaults.get(trial.kernel)
            yield Record(**dict(trial), ratio=own / default if own and default else None)


def _model_in(folder: Path) -> dict[str, Path]:
    return {f"{EXPORTED}/{path.name}": path for path in sorted((folder / EXPORTED).iterdir())}


def _median(ran: RunResult) -> float:
    assert ran.report
    return statistics.median(ran.report.samples_ms)
