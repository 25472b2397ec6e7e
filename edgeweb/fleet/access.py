"""Workers have tokens of their own, which open the worker routes and nothing else."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from edgeweb.fleet.models import Worker
from edgeweb.fleet.registry import worker_with_token


class WorkerRequest(HttpRequest):
    auth: Worker


class WorkerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Worker | None:
        return worker_with_token(token)
