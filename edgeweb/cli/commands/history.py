"""Commands about jobs that exist."""

import sys
from argparse import Namespace

from edgeweb.cli import exits
from edgeweb.cli.output import job_text, terminal
from edgeweb.cli.output.progress import OnStderr
from edgeweb.common import dates
from edgeweb.common.findings import problem
from edgeweb.protocol import spreadsheets
from edgeweb.sdk import downloads, jobs
from edgeweb.sdk.connection import connected

_FILTERS = ("model", "soc", "backend", "status", "verdict", "person", "search")


class _LogOnStdout(OnStderr):
    def logged(self, lines: str) -> None:
        terminal.write(lines, sys.stdout)


def list_jobs(options: Namespace) -> int:
    filters = {name: getattr(options, name) for name in _FILTERS}
    # In the time zone in which the list gives its times. The server's is UTC.
    period = dates.period(options.since or "", options.until or "", zone=None)
    for name, moment in zip(("since", "until"), period, strict=True):
        filters[name] = moment and moment.isoformat(timespec="microseconds")
    if options.csv and options.json:
        raise problem("conflicting-options", "request", "--csv contradicts --json.", "Leave one of them out.")
    with connected() as client:
        found = jobs.newest(client, filters, options.limit)
    if options.csv:
        terminal.write(spreadsheets.table(found), sys.stdout)
        return exits.OK
    nothing = "No job matches." if any(filters.values()) else "No jobs yet. `edgeweb deploy` starts one."
    terminal.report(found, lambda _: job_text.listing(found) if found else nothing, as_json=options.json)
    return exits.OK


def show(options: Namespace) -> int:
    with connected() as client:
        terminal.report(jobs.get(client, options.id), job_text.describe, as_json=options.json)
    return exits.OK


def logs(options: Namespace) -> int:
    with connected() as client:
        job = jobs.get(client, options.id)
        if options.follow:
            job = jobs.follow(client, job["id"], OnStderr() if options.json else _LogOnStdout())
        if options.json:
            terminal.print_json({"id": job["id"], "status": job["status"], "log": jobs.log(client, job["id"])})
        elif not options.follow:
            terminal.write(jobs.log(client, job["id"]), sys.stdout)
    return exits.OK


def cancel(options: Namespace) -> int:
    with connected() as client:
        job = jobs.cancel(client, jobs.get(client, options.id)["id"])
    terminal.report(job, _cancellation, as_json=options.json)
    return exits.OK


def pin(options: Namespace) -> int:
    with connected() as client:
        job = client.post(f"/jobs/{jobs.get(client, options.id)['id']}/baseline", {"pinned": not options.unpin})
    target = f"{job['model']['name']} with {job['backend']} on {job['soc']}"
    done = f"Job {job['id']} is {'now' if job['is_baseline'] else 'no longer'} the baseline of {target}."
    terminal.report(job, lambda _: done, as_json=options.json)
    return exits.OK


def download(options: Namespace) -> int:
    downloads.require_usable(options.folder)
    with connected() as client:
        job = jobs.get(client, options.id)
        if jobs.is_active(job):
            fix = f"Wait for its end, which `edgeweb logs {job['id']} -f` does."
            raise problem("job-not-finished", "request", f"Job {job['id']} is still {job['status']}.", fix)
        saved = [str(path) for path in downloads.save_artifacts(client, job, options.folder, OnStderr())]
    terminal.report({"id": job["id"], "files": saved}, lambda _: "\n".join(saved), as_json=options.json)
    return exits.OK


def _cancellation(job: jobs.Job) -> str:
    if jobs.is_active(job):
        return f"Job {job['id']} will be cancelled; its worker has not answered yet."
    return f"Job {job['id']} {'is cancelled' if job['status'] == 'cancelled' else 'had already ' + job['status']}."
