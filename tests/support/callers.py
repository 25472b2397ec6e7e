"""Clients of the API and the pages, for a server inside the test process."""

import dataclasses
import json

from asgiref.sync import async_to_sync
from django.test import Client
from pydantic_core import to_jsonable_python

from edgeweb.common.files import NamedFile
from edgeweb.jobs.models import Job
from edgeweb.library.models import DatasetVersion, ModelVersion
from edgeweb.teams import accounts
from edgeweb.teams.models import Member
from tests.support import samples


def ok(response):
    assert response.status_code in (200, 201), response.content
    return response.json()


def refusal(response, status=422):
    """The likeliest finding of a refusal."""
    assert response.status_code == status, response
    finding = response.json()["findings"][0]
    assert finding["cause"]
    assert finding["fix"]
    return finding


@async_to_sync
async def streamed(response):
    """The whole body of a download, or of an event stream that ends."""
    return b"".join([part async for part in response.streaming_content])


class Api:
    """The REST API with a token. Paths start after /api/v1, and a body is bytes or anything that JSON can hold."""

    def __init__(self, token=None, prefix="/api/v1"):
        self.token, self.prefix = token, prefix
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.client = Client(enforce_csrf_checks=True, headers=headers)

    def send(self, method, path, body=b"", content_type="application/json", headers=None, **query):
        data = body if isinstance(body, bytes) else json.dumps(body, default=to_jsonable_python)
        return self.client.generic(method, self.prefix + path, data, content_type, headers=headers, query_params=query)

    def get(self, path, **query):
        return self.send("GET", path, **query)

    def post(self, path, body=b"", **query):
        return self.send("POST", path, body, **query)

    def patch(self, path, chunk, **query):
        return self.send("PATCH", path, chunk, "application/octet-stream", **query)

    def upload(self, name, content, route="/uploads"):
        state = ok(self.post(route, {"size": len(content)}))
        while not state["sha256"]:
            chunk = content[state["offset"] :][: state["chunk_bytes"]]
            state = ok(self.patch(f"{route}/{state['id']}", chunk, offset=state["offset"]))
        return NamedFile(name=name, sha256=state["sha256"])


@dataclasses.dataclass
class Person:
    member: Member | None
    api: Api
    pages: Client

    @classmethod
    def join(cls, username, team, role="member"):
        member = accounts.add_member(username, team, role)
        pages = Client()
        pages.force_login(member.user)
        return cls(member, Api(accounts.issue_token(member, "tests")), pages)

    @classmethod
    def unknown(cls):
        return cls(None, Api(), Client())

    @property
    def team(self):
        return self.member.team

    @property
    def user(self):
        return self.member.user

    def address(self, path):
        """Returns the path with the prefix of this person's team."""
        return f"/t/{self.team.id}{path}"

    def add_version(self, name="tiny", content=samples.ONNX):
        added = ok(self.api.post("/model-versions", {"files": [self.api.upload(f"{name}.onnx", content)]}))
        return ModelVersion.objects.get(id=added["id"])

    def ask_for_dataset(self, name="pets", content=b"PK\x03\x04 pets", **more):
        return self.api.post(
            "/dataset-versions", {"name": name, "inputs": [self.api.upload("pets.zip", content)]} | more
        )

    def add_dataset(self, *args, **more):
        return DatasetVersion.objects.get(id=ok(self.ask_for_dataset(*args, **more))["id"])

    def ask_for_job(self, version, **request):
        defaults = {"model_version": version.id, "soc": "host", "backend": samples.BACKEND}
        return self.api.post("/jobs", defaults | request)

    def submit(self, version, **request):
        return Job.objects.get(id=ok(self.ask_for_job(version, **request))["id"])
