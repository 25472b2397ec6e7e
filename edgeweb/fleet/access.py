"""Workers have tokens of their own, which open the worker routes and nothing else."""

import json

from django.http import HttpRequest
from ninja.security import HttpBearer

from edgeweb.common.findings import problem
from edgeweb.fleet.models import Worker
from edgeweb.fleet.registry import note_refusal, worker_with_token
from edgeweb.protocol.tasks import PROTOCOL


class WorkerRequest(HttpRequest):
    auth: Worker


class WorkerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Worker | None:
        return worker_with_token(token)


class CurrentWorkerToken(WorkerToken):
    """Authenticates a worker, and refuses it if it speaks another version of the protocol.

    This comes before the body is validated, because such a worker's messages have other fields.
    """

    def authenticate(self, request: HttpRequest, token: str) -> Worker | None:
        if worker := super().authenticate(request, token):
            _require_protocol(worker, request.body)
        return worker


def _require_protocol(worker: Worker, body: bytes) -> None:
    try:
        protocol = json.loads(body).get("protocol")
    except (ValueError, AttributeError, RecursionError):
        return  # It is no message of any release, and is refused as malformed.
    if protocol == PROTOCOL:
        note_refusal(worker, "")
        return
    spoken = f"protocol {protocol}" if isinstance(protocol, int) else "an unknown protocol"
    cause = f"This worker speaks {spoken} and the server speaks {PROTOCOL}."
    if isinstance(protocol, int) and protocol > PROTOCOL:
        fix = "Upgrade edgeweb on the server to the worker's release, or install the server's release on the worker."
    else:
        fix = "Upgrade edgeweb on the worker to the server's release, and start the worker again."
    note_refusal(worker, f"{cause} {fix}")
    raise problem("worker-version", "setup", cause, fix)
