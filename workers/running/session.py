"""Runs a job's build on the leased device, and collects the results."""

import contextlib
import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeweb.common.hashing import sha256_of
from edgeweb.common.units import format_milliseconds
from edgeweb.protocol import cores
from edgeweb.protocol.deployments import DeployRequest
from edgeweb.protocol.results import OperatorTime, Result
from edgeweb.protocol.tasks import ExecuteAssignment
from workers.attempts.attempt import Attempt
from workers.backends.base import Backend
from workers.devices.base import Device, Payload
from workers.devices.workspace import Workspace
from workers.exchange.messages import OUTPUTS
from workers.host.context import Context
from workers.host.locks import quiet_machine, using_processors
from workers.runner import protocol
from workers.running import conditions, hardware, measurements
from workers.running.energy import ENERGY
from workers.running.launcher import Launcher
from workers.running.plan import RunPlan
from workers.toolkits.python import SandboxMounts


@dataclass(frozen=True)
class RunResult:
    outputs: Path
    report: protocol.Report | None  # None on a simulator that checks only the outputs.
    operators: list[OperatorTime]
    on_hardware: hardware.Round | None = None

    @property
    def processes(self) -> Sequence[protocol.Process]:
        return self.on_hardware.processes if self.on_hardware else [self.report] if self.report else []


def times_of(rounds: Sequence[RunResult]) -> list[float]:
    return [time_ms for run_result in rounds if run_result.report for time_ms in run_result.report.samples_ms]


def series_of(rounds: Sequence[RunResult]) -> dict[str, Any]:
    """Returns what `noise.timing` takes, which is also the content of latency.json."""
    processes = [process for run_result in rounds for process in run_result.processes]
    series: dict[str, Any] = {"samples_ms": times_of(rounds), "processes": [len(it.samples_ms) for it in processes]}
    if len(rounds) > 1:
        series["rounds"] = len(rounds)
    if (measured := rounds[0].on_hardware) and measured.probed:
        series |= {"probes_ms": [process.probe_ms for process in processes], "probed": measured.probed}
    return series


@dataclass
class DeviceSession:
    """The leased device, with a job's files installed on it."""

    attempt: Attempt[ExecuteAssignment]
    request: DeployRequest
    backend: Backend
    plan: RunPlan
    device: Device
    workspace: Workspace
    payloads: Sequence[Payload]  # The job's own build.
    in_processes: bool = False  # Whether the workload's timed runs can be divided among several.
    _runs: int = 0
    _has_energy: bool = False  # Of the installed build. A gate's further rounds are only for its times.

    def install(self, replacements: Mapping[str, Path]) -> None:
        """Installs the job's build, with `replacements` in the place of its files of the same names."""
        self.plan.result.pushed_bytes += self.workspace.install(self.with_files(replacements))
        self._has_energy = False

    def with_files(self, replacements: Mapping[str, Path]) -> list[Payload]:
        return self._with_payloads([data_payload(name, path) for name, path in replacements.items()])

    def _with_payloads(self, changed: Sequence[Payload]) -> list[Payload]:
        replaced = {payload.path for payload in changed}
        return [*(payload for payload in self.payloads if payload.path not in replaced), *changed]

    def run_untimed(self, replacements: Sequence[Payload], settings: protocol.Settings, context: Context) -> Path:
        """Runs the job's build on other files, and returns its outputs. The device keeps none of those files."""
        launcher = self._launcher(context)
        own = next(payload.source for payload in self.payloads if payload.path == protocol.MANIFEST)
        # The runner takes the first line that has a key.
        first = protocol.manifest([*settings, ("warmup", 0), ("runs", 0), ("profile", 0)], {})
        (manifest := self.attempt.scratch / f"untimed-{protocol.MANIFEST}").write_bytes(
            first.encode() + own.read_bytes()
        )
        payloads = self._with_payloads([*replacements, data_payload(protocol.MANIFEST, manifest)])
        is_here = self.device.report.transport == "host"
        try:
            self.plan.result.pushed_bytes += self.workspace.install(payloads)
            with using_processors(context) if is_here else contextlib.nullcontext():
                launcher.start()
        finally:
            self.workspace.discard({it.sha256 for it in payloads} - {it.sha256 for it in self.payloads})
        return launcher.fetch(OUTPUTS)

    def run(self, context: Context, *, trials: bool = False) -> RunResult:
        """Runs whatever is installed.

        `trials` are compared only to each other, so they take one process, and do not wait for a cool device.
        """
        launcher, measured = self._launcher(context), None
        launcher.simulator.ensure(context)  # Before the lock, since it may install a toolkit.
        on_hardware = self.attempt.assignment.device is not None and self.device.report.transport != "virtual"
        with self._processors(context):
            if on_hardware and self.plan.timed and not trials:
                with_energy, self._has_energy = not self._has_energy, True
                measured = hardware.measure(
                    launcher, self.device, in_processes=self.in_processes, with_energy=with_energy, on_cpu=self._on_cpu
                )
            else:
                launcher.start()
        outputs = launcher.fetch(OUTPUTS)
        report = measured.report if measured else launcher.report() if self.plan.timed else None
        return RunResult(outputs, report, self._operator_times(launcher.folder), measured)

    def record(self, rounds: Sequence[RunResult], result: Result, context: Context) -> None:
        """Puts the measurements in `result`: the times of all rounds, and the other figures of the first."""
        run_result, times = rounds[0], times_of(rounds)
        if run_result.report is None:
            result.notes.append("This simulator checks the outputs, and measures no speed.")
            return
        measurements.record(result, run_result.report, times, self.request)
        assert result.latency_ms
        context.log(f"The median of {result.latency_ms.count:,} runs is {format_milliseconds(result.latency_ms.p50)}")
        processes, measured = [each for one in rounds for each in one.processes], run_result.on_hardware
        result.latency_ms.processes = len(processes)
        conditions.record(result, measured.state if measured else None, processes, self._cores)
        if measured and measured.energy:
            result.energy = measured.energy
            result.record(ENERGY, measured.energy.millijoules)
        latency = self.attempt.scratch / "latency.json"
        series = series_of(rounds)
        if len(rounds) > 1:
            result.notes.append(f"To tell its gate's limit from noise, the job measured in {len(rounds)} rounds.")
        if curve := _record_heat(rounds, result):
            series["temperatures_c"] = curve
        latency.write_text(json.dumps(series))
        self.attempt.publish_soon(latency)
        result.operators = measurements.slowest(run_result.operators, self.plan.operator_types)
        if not result.operators and self.backend.profile_files:
            result.notes.append("The runtime gave no times for the model's operators.")

    def _launcher(self, context: Context) -> Launcher:
        self._runs += 1
        simulated = self.attempt.assignment.device is None
        simulator = self.backend.simulator(self.plan.result.precision) if simulated else SandboxMounts()
        folder = self.attempt.scratch / f"run-{self._runs}"
        return Launcher(self.attempt, self.plan, self.workspace, simulator, self._cores, folder, context)

    @functools.cached_property
    def _on_cpu(self) -> bool:
        return not self.backend.describe().accelerator

    @functools.cached_property
    def _cores(self) -> list[int]:
        """The CPUs to pin the runner to. A simulator's are not the device's, so it has none."""
        if self.attempt.assignment.device is None:
            return []
        # An accelerator's driver has threads of its own, which would take turns with the runner on a single core.
        threads = self.request.threads + (not self._on_cpu)
        return cores.choose(self.request.cores, self.device.report.clusters, threads)

    def _processors(self, context: Context) -> contextlib.AbstractContextManager[None]:
        if self.attempt.assignment.device is None:
            return using_processors(context)
        return quiet_machine(context) if self.device.report.transport == "host" else contextlib.nullcontext()

    def _operator_times(self, folder: Path) -> list[OperatorTime]:
        """Fetches and reads the profile. A missing or malformed one gives no times, and does not fail the run."""
        files = self.backend.profile_files
        with contextlib.suppress(ValueError):
            if files and all(self.workspace.pull(name, folder / name) for name in files):
                return self.backend.operator_times(folder)
        return []


def _record_heat(rounds: Sequence[RunResult], result: Result) -> list[tuple[int, float]]:
    """Puts the rounds' temperatures in `result`.

    Returns each reading with the number of the run that it was taken in.
    """
    curve, runs_before = [], 0
    for run_result in rounds:
        assert run_result.report
        own = Result()
        if measured := run_result.on_hardware:
            measured.heat.record(own)
            readings = measured.heat.by_run(*(process.samples_ms for process in measured.processes))
            curve += [(runs_before + run, degrees) for run, degrees in readings]
        runs_before += len(run_result.report.samples_ms)
        if result.temperature is None:
            result.temperature = own.temperature
            result.notes += own.notes
        elif own.temperature:
            result.temperature.after_c = own.temperature.after_c
            result.temperature.peak_c = max(result.temperature.peak_c, own.temperature.peak_c)
            result.temperature.waited_seconds += own.temperature.waited_seconds
    return curve


def data_payload(name: str, path: Path) -> Payload:
    return Payload(name, path, sha256_of(path), path.stat().st_size, False)
