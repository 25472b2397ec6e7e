"""Checks a request against the workloads that the workers offer. The server has no code for any of them."""

from edgeweb.common.findings import problem
from edgeweb.fleet import registry
from edgeweb.protocol.backends import BackendInfo
from edgeweb.protocol.deployments import JOB_OPTIONS, Placement


def check(request: Placement, backend: BackendInfo) -> None:
    offered = {workload.id: workload for workload in backend.workloads}
    if not (chosen := offered.get(request.workload)):
        cause = f"{backend.id} has no workload {request.workload!r}."
        raise problem("unknown-workload", "request", cause, f"Use one of: {', '.join(offered)}.")
    given = {name for name, option in JOB_OPTIONS.items() if getattr(request, name, option.default) != option.default}
    others = given - set(chosen.options)
    for workload in (each for info in registry.backends().values() for each in info.workloads):
        if workload.id != chosen.id and (foreign := sorted(others & set(workload.options))):
            flag = JOB_OPTIONS[foreign[0]].flag
            cause = f"{flag} is an option of the workload {workload.id}, and this job's is {chosen.id}."
            raise problem("option-of-another-workload", "request", cause, f"Leave {flag} out, or use that workload.")
