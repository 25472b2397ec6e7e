"""TVM on the CPU."""

from edgeweb.protocol.backends import BackendInfo
from workers.backends.app_notes import AppNote, BundledJob
from workers.backends.base import Destination, Exporter
from workers.backends.cpu import cpu_backend
from workers.backends.runtime import Runtime
from workers.backends.tvm import app_notes, runtimes, shared


class TvmCpu(shared.TvmBackend):
    def describe(self) -> BackendInfo:
        return cpu_backend("tvm-cpu", "TVM CPU", ["onnx"], ["fp32"], shared.TUNING)

    def exporter(self, destination: Destination) -> Exporter:
        return shared.exporter(
            "workers.backends.tvm.cpu.exporter", shared.host_code(destination, needs_driver=False), tunes=True
        )

    def runtime(self, destination: Destination) -> Runtime:
        return runtimes.stock(destination)

    def app_note(self, job: BundledJob, destination: Destination) -> AppNote:
        return app_notes.for_cpu(job, destination)
