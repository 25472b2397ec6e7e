"""A fake worker. It does no work, but sends the same messages as a real one, through the real worker routes."""

from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from edgeweb.fleet import registry
from edgeweb.fleet.models import Worker
from edgeweb.jobs.models import Job, Task
from edgeweb.protocol.logs import log_line
from edgeweb.protocol.results import STAGES, Stage
from edgeweb.protocol.tasks import ASSIGNMENT, Finish, Outcome, Progress, WorkerStatus
from tests.support import samples
from tests.support.callers import Api, ok
from tests.support.scheduling import tick


def let_pass(seconds):
    """Moves every task's timestamp that far into the past, and runs the scheduler once."""
    Task.objects.update(touched_at=F("touched_at") - timedelta(seconds=seconds))
    tick()


class StandIn:
    def __init__(self, name, team):
        self.api = Api(registry.enrol(name, team), "/api/v1/worker")
        self.row = registry.worker_with_token(self.api.token)
        self.advert = WorkerStatus(prepare_slots=64, backends=[samples.backend()], devices=[])
        self._held = {}

    def advertise(self, **changes):
        """Sends a status report, with changes to any of `prepare_slots`, `backends` and `devices`."""
        self.advert = self.advert.model_copy(update=changes)
        ok(self.api.post("/advert", self.advert))

    def fall_silent(self):
        """As if neither a status report nor a heartbeat had come for a day."""
        long_ago = timezone.now() - timedelta(days=1)
        Worker.objects.filter(id=self.row.id).update(last_seen=long_ago)
        self.row.tasks.update(touched_at=long_ago)

    def take(self, subject):
        """Claims the next task of a job, or the inspection of a model version."""
        tick(reap=False)
        tasks = subject.tasks if isinstance(subject, Job) else subject.tasks.filter(job=None)
        task = tasks.filter(state=Task.State.OFFERED, worker=self.row).first()
        assert task, f"{subject} was not offered to {self.row}. Does another job hold its device?"
        self._held[subject] = self.claim(task.id)
        return self._held[subject]

    def claim(self, task_id):
        return HeldTask(self.api, ASSIGNMENT.validate_python(ok(self.api.post(f"/tasks/{task_id}/claim"))))

    def held(self, subject):
        return self._held[subject]

    def advance(self, job, state, **outcome):
        """Takes a queued job as far as `state`."""
        assert state in ("queued", "preparing", "prepared", "running", "succeeded", "failed")
        if state == "queued":
            return
        task = self.take(job)
        task.stages(export="running", build="running")
        if state == "preparing":
            return
        task.stages(export="succeeded", build="succeeded")
        bundle = task.upload("bundle.tar.gz", b"a bundle")
        ok(task.finish(artifacts=[bundle], handover={"bundle": bundle.sha256}))
        if state == "prepared" or not job.target.runs_on:
            return
        task = self.take(job)
        task.stages(check="succeeded", push="succeeded", run="running")
        if state == "failed":
            task.stages(run="failed")
            ok(task.finish(**{"status": "failed", "findings": [samples.FINDING]} | outcome))
        elif state == "succeeded":
            task.stages(run="succeeded", verify="succeeded")
            files = [task.upload(name, name.encode()) for name in ("inputs.npz", "outputs.npz")]
            ok(task.finish(**{"result": samples.RESULT, "artifacts": files} | outcome))


class HeldTask:
    """One attempt at a task. Methods that report give the server's response."""

    def __init__(self, api, assignment):
        self.api, self.assignment = api, assignment
        self.id = assignment.task
        self.path = f"/tasks/{assignment.task}"
        self.log_bytes = 0

    def progress(self, text="", *, offset=None, stages=()):
        offset = self.log_bytes if offset is None else offset
        report = Progress(attempt=self.assignment.attempt, offset=offset, text=text, stages=list(stages))
        response = self.api.post(f"{self.path}/progress", report)
        if response.status_code == 200:
            self.log_bytes = max(self.log_bytes, offset + len(text.encode()))
        return response

    def log(self, label, text):
        return self.progress(log_line(label, text))

    def stages(self, **statuses):
        """Reports each stage's status, with a line in the log."""
        text = "".join(log_line(name, f"The {name} stage is {status}") for name, status in statuses.items())
        stages = [Stage(name=name, status=statuses[name], seconds=0.5) for name in STAGES if name in statuses]
        return ok(self.progress(text, stages=stages))

    def upload(self, name, content):
        return self.api.upload(name, content, f"{self.path}/uploads")

    def finish(self, **outcome):
        return self.api.post(f"{self.path}/finish", Finish(attempt=self.assignment.attempt, outcome=Outcome(**outcome)))
