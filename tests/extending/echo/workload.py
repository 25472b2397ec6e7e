"""A toy workload: exports the upload twice, runs both graphs on one sample, and counts the equal outputs."""

from pathlib import Path

from pydantic import BaseModel

from edgeweb.common.findings import problem
from edgeweb.protocol.backends import WorkloadInfo
from edgeweb.protocol.metrics import Metric
from edgeweb.protocol.results import Result
from workers.exchange.messages import INPUTS
from workers.workloads import upload
from workers.workloads.base import Exported, Workload
from workers.workloads.inference.samples import Samples

ECHOES = Metric("echoes", "Echoes heard", unit="", better="higher")


class EchoPlan(BaseModel):
    calls: int
    words: str


class Echo(Workload):
    info = WorkloadInfo(id="echo", name="Echo test", options=["toy_calls", "toy_words"])
    driver = Path(__file__).parent
    plan_type = EchoPlan

    def export(self, exporter):
        request, signature = exporter.attempt.assignment.request, exporter.inspection.signature(None)
        model = upload.fetch(exporter.attempt, exporter.step.context).main
        samples, result = Samples(exporter.attempt, exporter.step, request), Result(precision="fp32")
        run = samples.record(model, signature, samples.source(request.inputs, signature.inputs))
        wanted = exporter.convert(exporter.request_for(model, signature), run.reference, run.inputs, result)
        graphs = {name: exporter.export(wanted, name) for name in ("voice", "echo")}
        exporter.publish(graphs, result)
        settings = [("calls", request.toy_calls)]
        return Exported(graphs=graphs, files={INPUTS: run.inputs}, settings=settings, result=result)

    def plan(self, attempt, exported):
        request = attempt.assignment.request
        words = " ".join(attempt.files.fetch(file).read_text() for file in request.toy_words)
        return EchoPlan(calls=request.toy_calls, words=words)

    def verify(self, attempt, plan, run, result, context):
        heard = run.report.model_extra["echoes"]
        result.record(ECHOES, heard)
        if heard != plan.calls:
            raise problem("echo-lost", "device", "The two graphs gave different outputs.", "Use another device.")
        result.verdict, result.why = "pass", f"Every call of {plan.words} had its echo."


WORKLOAD = Echo()
