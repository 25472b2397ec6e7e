"""What the deploy form offers a team: its models, data sets and devices, and the backends that the workers report."""

from functools import cached_property

from edgeweb.common import socs
from edgeweb.common.config import SERVER
from edgeweb.common.socs import HOST_SOC
from edgeweb.fleet import registry, summaries
from edgeweb.fleet.summaries import DeviceSummary
from edgeweb.jobs.forms.fields import SelectChoices
from edgeweb.jobs.submitting import alternatives
from edgeweb.library import versions
from edgeweb.library.datasets import versions as dataset_versions
from edgeweb.library.models import ModelVersion
from edgeweb.modelfiles.signatures import Inspection
from edgeweb.protocol.backends import INFERENCE, BackendInfo
from edgeweb.protocol.devices import ANY_ARM64_SOC
from edgeweb.teams.models import Team

_RECENT_MODELS = 100
_RECENT_DATASETS = 500


class Offers:
    def __init__(self, team: Team) -> None:
        self.backends = registry.backends()
        self.devices = summaries.of(team.devices.all())
        deployable = versions.of_team(team).defer("inspection_data")
        self.versions = list(deployable.order_by("-id")[:_RECENT_MODELS])
        self._datasets = dataset_versions.of_team(team).order_by("-id").values_list("dataset__name", "number")
        self._socs = {soc for backend in self.backends.values() for soc in backend.socs}

    @cached_property
    def attached_socs(self) -> list[str]:
        """The SoCs that have a device online: first real devices, then the host, then virtual boards."""
        online = [device for device in self.devices if device.state == "online"]
        online.sort(key=lambda device: (device.report_data["transport"] == "virtual", _soc_of(device) == HOST_SOC))
        return [soc for soc in dict.fromkeys(map(_soc_of, online)) if soc in self._socs]

    @property
    def are_workers_revoked(self) -> bool:
        return registry.are_all_revoked()

    @property
    def has_hub(self) -> bool:
        return not SERVER.no_hub_downloads

    @property
    def model_names(self) -> list[str]:
        return sorted({version.model.name for version in self.versions})

    def suitable_backend(self, soc: str, inspection: Inspection | None) -> str:
        uploaded = inspection.format if inspection else "onnx"

        def unfitness(backend: BackendInfo) -> tuple[bool, ...]:
            ready = backend.export.ready and backend.device.ready
            # A backend lists its own format first. Failing that, ONNX has the converters that take the most models.
            reads = alternatives.takes(backend, inspection) if inspection else uploaded in backend.formats
            natively = [uploaded] == backend.formats[:1]
            return (
                soc not in backend.socs,
                not reads,
                not ready,
                backend.accelerator != (inspection.compiled_for if inspection else ""),
                not natively,
                "onnx" not in backend.formats,
            )

        return min(self.backends.values(), key=unfitness).id if self.backends else ""

    def choices(self, version: ModelVersion | None, backend: BackendInfo | None) -> dict[str, SelectChoices]:
        """Returns the choices of each drop-down list, by the option's name."""
        by_vendor: dict[str, SelectChoices] = {}
        for soc in socs.catalogue():
            if soc.id in self._socs:
                attached = " (attached)" if soc.id in self.attached_socs else ""
                by_vendor.setdefault(soc.vendor, []).append((soc.id, f"{soc.id} · {soc.name}{attached}"))
        workload = inspection.workload if version and (inspection := version.inspection) else INFERENCE
        older = [version] if version and version not in self.versions else []
        datasets = sorted(self._datasets[:_RECENT_DATASETS], key=lambda each: (each[0].casefold(), -each[1]))
        return {
            "dataset": [(f"{name}@{number}",) * 2 for name, number in datasets],
            "model_version": [(str(each.id), str(each)) for each in (*older, *self.versions)],
            "soc": list(by_vendor.items()),
            "backend": [(each.id, _label(each)) for each in self.backends.values()],
            "device": [(device.hardware_id, str(device)) for device in self.devices],
            "precision": [(name, name) for name in (backend.precisions_for(workload) if backend else [])],
        }


def _label(backend: BackendInfo) -> str:
    if not backend.export.ready:
        return f"{backend.name} (not ready)"
    return backend.name if backend.device.ready else f"{backend.name} (not ready for devices)"


def _soc_of(device: DeviceSummary) -> str | None:
    return device.report_data.get("soc") or (ANY_ARM64_SOC if device.platform_data.get("abi") == "aarch64" else None)
