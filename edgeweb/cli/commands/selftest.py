"""`edgeweb selftest` tests each backend on a device, and writes a report."""

from argparse import Namespace

from edgeweb.cli import exits
from edgeweb.cli.output import terminal
from edgeweb.cli.output.progress import OnStderr
from edgeweb.cli.output.terminal import styled, table
from edgeweb.common.findings import problem
from edgeweb.common.units import format_milliseconds
from edgeweb.sdk import downloads, selftest
from edgeweb.sdk.connection import connected

_STYLES = {"passed": "green", "failed": "red", "not ready": "yellow", "skipped": "dim"}


def run(options: Namespace) -> int:
    if options.report.is_dir():
        raise problem("bad-usage", "request", f"{options.report} is a folder.", "Give --report a file's name.")
    downloads.require_usable(options.report.absolute().parent)
    with connected() as client:
        report = selftest.run(client, options.device, options.backend, OnStderr())
    options.report.parent.mkdir(parents=True, exist_ok=True)
    options.report.write_text(report.model_dump_json(indent=2), encoding="utf-8")
    terminal.say(f"\nThe report is in {options.report}. It holds the jobs' logs, so look it over before you send it.")
    terminal.report(report.model_dump(mode="json"), lambda _: _in_words(report), as_json=options.json)
    return exits.OK if report.ok else exits.JOB_FAILED


def _in_words(report: selftest.Report) -> str:
    def row(trial: selftest.Trial) -> list[str]:
        latency = trial.result.latency_ms if trial.result else None
        median = format_milliseconds(latency.p50) if latency else ""
        status = styled(trial.status, _STYLES[trial.status])
        return [trial.backend, trial.precision, status, str(trial.job or ""), median, trial.reason]

    listing = table(list(map(row, report.trials)), headings=["BACKEND", "PRECISION", "STATUS", "JOB", "P50", ""])
    fixes = dict.fromkeys(f"{trial.backend}: {trial.findings[0].fix}" for trial in report.trials if trial.findings)
    return "\n\n".join([f"{report.device['name']} ({report.device['kind']})", listing, *fixes])
