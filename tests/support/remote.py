"""A member's and a stand-in worker's calls to a running Stack, over real HTTP."""

from edgeweb.protocol.tasks import WorkerStatus
from edgeweb.sdk.client import Client, Refused
from tests.support import models, samples
from tests.support.stack import PATIENCE_SECONDS
from tests.support.waiting import wait_until


def ready_version(stack):
    """The id of a small model that the stack's own worker has inspected."""
    file = {"name": "cnn.onnx", "sha256": stack.client.upload(models.small_cnn(stack.folder / "cnn.onnx"))}
    path = f"/model-versions/{stack.client.post('/model-versions', {'files': [file]})['id']}"
    wait_until(lambda: stack.client.get(path)["status"] != "inspecting", "the inspection", PATIENCE_SECONDS)
    version = stack.client.get(path)
    assert version["status"] == "ready", version
    return version["id"]


def submit(stack, version, **request):
    """A job for the sample backend, which only a RemoteStandIn has."""
    defaults = {"model_version": version, "soc": "SM8650", "backend": samples.BACKEND}
    return stack.client.post("/jobs", defaults | request)["id"]


class RemoteStandIn(Client):
    def __init__(self, stack, devices=()):
        super().__init__(stack.url, stack.manage("add_worker", "stand-in", "default"))
        self.advert = WorkerStatus(prepare_slots=4, backends=[samples.backend()], devices=list(devices))
        self.advertise()

    def advertise(self):
        self.post("/worker/advert", self.advert)

    def claim_any(self, highest_id):
        """Tries to claim each task in turn, since it gets no notifications from Celery."""
        self.advertise()
        for task_id in range(1, highest_id + 1):
            try:
                return self.post(f"/worker/tasks/{task_id}/claim")
            except Refused as refused:
                if refused.status != 409:
                    raise
        return None

    def report(self, task, action, **body):
        return self.post(f"/worker/tasks/{task['task']}/{action}", {"attempt": task["attempt"], **body})
