"""The check stage: all that is certain to fail on this device is reported at once, and nothing is pushed."""

from collections.abc import Sequence

from edgeweb.common import socs
from edgeweb.common.findings import Finding, Problem
from edgeweb.protocol import cores
from edgeweb.protocol.devices import DeviceReport
from edgeweb.protocol.results import Check
from edgeweb.protocol.tasks import ExecuteAssignment
from workers.attempts.attempt import Attempt
from workers.devices.base import Payload
from workers.devices.workspace import Workspace
from workers.host.context import Context
from workers.preflight import checks, survey
from workers.preflight.contents import Bundle
from workers.preflight.results import CheckInput
from workers.runner import protocol
from workers.running.plan import RunPlan


def check(
    attempt: Attempt[ExecuteAssignment],
    plan: RunPlan,
    payloads: Sequence[Payload],
    workspace: Workspace,
    device: DeviceReport,
    context: Context,
) -> None:
    assert device.platform
    cores.require(attempt.assignment.request.cores, device.clusters, device.name)
    bundle = Bundle(
        files={payload.path: payload.source for payload in payloads},
        command=plan.command,
        variables={name: value.replace(protocol.RUN_FOLDER, ".") for name, value in plan.variables.items()},
        needs=plan.needs,
        sample_bytes=plan.sample_bytes,
    )
    bytes_free, answers = workspace.make_room_and_ask(payloads, survey.script(bundle, workspace.folder))
    check_input = CheckInput(
        bundle=bundle,
        platform=device.platform,
        soc=socs.find(device.soc or "") if attempt.assignment.device else None,
        survey=survey.read(answers),
        bytes_needed=sum(payload.size for payload in workspace.missing(payloads)) + plan.output_bytes,
        bytes_free=bytes_free,
    )
    findings: list[Finding] = []
    for name, checked in checks.make(check_input):
        plan.result.checks.append(Check(name=name, status=checked.status, detail=checked.detail))
        context.log(f"{name}: {checked.status.replace('_', ' ')}. {checked.detail}")
        attempt.diagnosis.ruled_out.update(checked.rules_out)
        findings += checked.findings
    if findings:
        raise Problem(*findings)
