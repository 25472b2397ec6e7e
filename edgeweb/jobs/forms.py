"""The deploy form. Its choices come from the workers' adverts; judging its values is left to the API's own rules."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar, get_args

from django import forms
from django.shortcuts import get_object_or_404
from pydantic import ValidationError

from edgeweb.core import socs
from edgeweb.core.backends import BackendInfo, Option
from edgeweb.core.deployments import DEFAULT_RUNS, DeployRequest, Placement
from edgeweb.core.devices import ANY_ARM64_SOC, HOST_SOC, OperatingSystem
from edgeweb.core.findings import invalid_request, problem
from edgeweb.core.shapes import parse_shape
from edgeweb.fleet import registry
from edgeweb.fleet.models import Device
from edgeweb.library import versions
from edgeweb.library.models import ModelVersion
from edgeweb.teams.models import Team

Request = TypeVar("Request", bound=Placement)

_RECENT_MODELS = 100
_RUN_ON = {
    "": "A device, or else a simulator",
    "device": "A device only",
    "simulator": "The backend's simulator",
    "none": "Nothing: build only",
}


def _select(label: str, choices: Iterable[tuple[str, Any]] = (), help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, required=False, help_text=help_text, widget=forms.Select(choices=list(choices)))


def _count(label: str, default: object, help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"inputmode": "numeric", "placeholder": default})
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


def _option_field(option: Option) -> forms.CharField:
    if option.type == "int":
        return _count(option.name, option.default, option.help)
    values = ["true", "false"] if option.type == "bool" else option.choices
    return _select(option.name, [(value, value) for value in values], option.help)


class DeployForm(forms.Form):
    """Always bound: to what the person has entered so far, over the defaults."""

    run_on = _select("Run on", _RUN_ON.items())
    os = _select("Operating system", [("", "Any"), *((name, name.capitalize()) for name in get_args(OperatingSystem))])
    runs = _count("Timed runs", DEFAULT_RUNS)
    warmup = _count("Warm-up runs", Placement.model_fields["warmup"].default)
    threads = _count("Threads", Placement.model_fields["threads"].default)
    samples = _count("Samples to generate", Placement.model_fields["samples"].default)
    inputs_name = forms.CharField(required=False, widget=forms.HiddenInput)
    inputs_sha256 = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, team: Team, entered: Mapping[str, Any]) -> None:
        self.team = team
        self.backends = registry.backends()
        self.devices = list(registry.devices_of(team))
        self.entered = {"soc": next(iter(self.attached_socs), HOST_SOC), **entered}
        self.entered.setdefault("backend", self._default_backend())
        self.backend = self.backends.get(self.entered["backend"])
        # Fields are named after their model and backend, so that values do not carry over to another.
        self._shapes: dict[str, str] = {}
        self._options: dict[str, str] = {}
        super().__init__(self.entered, label_suffix="")
        self._add_choices()
        self._add_shapes()
        self._add_options()

    @cached_property
    def version(self) -> ModelVersion | None:
        chosen = self.entered.get("model_version", "")
        if not chosen:
            return None
        return get_object_or_404(versions.of_team(self.team), id=chosen if _is_id(chosen) else 0)

    @cached_property
    def attached_socs(self) -> list[str]:
        """Those with a device online, likeliest choice first: a real device, then the host, then a virtual board."""
        online = [device for device in self.devices if device.state == "online"]
        online.sort(key=lambda device: (device.runs_on != "hardware", device.report.soc == HOST_SOC))
        return [soc for soc in dict.fromkeys(map(_soc_of, online)) if soc in self._supported_socs]

    @property
    def shape_fields(self) -> list[forms.BoundField]:
        return [self[field] for field in self._shapes]

    @property
    def option_fields(self) -> list[forms.BoundField]:
        return [self[field] for field in self._options]

    @property
    def has_more_options(self) -> bool:
        return any(self.entered.get(field) for field in (*self.base_fields, "device", "precision"))

    def placement(self) -> Placement:
        return self._as(Placement)

    def deploy_request(self) -> DeployRequest:
        if self.version is None:
            raise problem("no-model", "request", "No model is chosen.", "Drop a model file, or try the sample.")
        inputs = self._values({"inputs_name": "name", "inputs_sha256": "sha256"})
        shapes = {name: parse_shape(text) for name, text in self._values(self._shapes).items()}
        return self._as(DeployRequest, model_version=self.version.id, shapes=shapes, inputs=[inputs] if inputs else [])

    def _as(self, kind: type[Request], **more: object) -> Request:
        values = self._values({field: field for field in Placement.model_fields if field in self.fields})
        try:
            return kind.model_validate({"backend": "", **values, "options": self._values(self._options), **more})
        except ValidationError as error:
            raise invalid_request(error.errors()) from error

    def _values(self, names: Mapping[str, str]) -> dict[str, str]:
        """The filled fields among `names`, under the names that it maps them to."""
        if self.errors:
            raise invalid_request(
                {"loc": [field], "msg": str(said[0]).rstrip(".")} for field, said in self.errors.items()
            )
        return {name: self.cleaned_data[field] for field, name in names.items() if self.cleaned_data[field]}

    @cached_property
    def _supported_socs(self) -> set[str]:
        return {soc for backend in self.backends.values() for soc in backend.socs}

    def _default_backend(self) -> str:
        def unfitness(backend: BackendInfo) -> tuple[bool, bool]:
            return self.entered["soc"] not in backend.socs, not (backend.export.ready and backend.device.ready)

        return min(self.backends.values(), key=unfitness).id if self.backends else ""

    def _add_choices(self) -> None:
        deployable = versions.of_team(self.team).exclude(status=ModelVersion.Status.REFUSED).defer("inspection_data")
        recent = list(deployable.order_by("-id")[:_RECENT_MODELS])
        if self.version and self.version not in recent:
            recent.insert(0, self.version)
        self.has_models = bool(recent)
        by_vendor: dict[str, list[tuple[str, str]]] = {}
        for soc in socs.catalogue():
            if soc.id in self._supported_socs:
                attached = " (attached)" if soc.id in self.attached_socs else ""
                by_vendor.setdefault(soc.vendor, []).append((soc.id, f"{soc.id} · {soc.name}{attached}"))
        backends = [(it.id, it.name if it.export.ready else f"{it.name} (not ready)") for it in self.backends.values()]
        precisions = self.backend.precisions if self.backend else []
        self.fields.update(
            model_version=_select(
                "Or use an earlier upload", [("", "Choose a model"), *((str(it.id), str(it)) for it in recent)]
            ),
            soc=_select("SoC", by_vendor.items()),
            backend=_select("Backend", backends),
            device=_select("Device", [("", "Any that fits"), *((it.hardware_id, str(it)) for it in self.devices)]),
            precision=_select("Precision", [("", "As the model is"), *((name, name) for name in precisions)]),
        )

    def _add_shapes(self) -> None:
        if self.version is None or (inspection := self.version.inspection) is None:
            return
        for position, spec in enumerate(inspection.inputs):
            if spec.has_free_axes:
                field = f"shape-{self.version.id}-{position}"
                self._shapes[field] = spec.name
                widget = forms.TextInput({"placeholder": spec.shape_text, "spellcheck": "false"})
                self.fields[field] = forms.CharField(label=f"Shape of {spec.name}", required=False, widget=widget)

    def _add_options(self) -> None:
        for option in self.backend.options if self.backend else ():
            field = f"option-{self.entered['backend']}-{option.name}"
            self._options[field] = option.name
            self.fields[field] = _option_field(option)
            self.entered.setdefault(field, str(option.default).lower())


def _is_id(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 19


def _soc_of(device: Device) -> str | None:
    platform = device.report.platform
    return device.report.soc or (ANY_ARM64_SOC if platform and platform.abi == "aarch64" else None)
