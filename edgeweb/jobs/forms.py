"""The deploy form. Its choices come from the workers' adverts; judging its values is left to the API's own rules."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar, get_args

from django import forms
from django.core.exceptions import BadRequest
from pydantic import TypeAdapter, ValidationError

from edgeweb.core import socs
from edgeweb.core.backends import BackendInfo
from edgeweb.core.deployments import DEFAULT_RUNS, SAMPLE_ROLES, DeployRequest, Placement
from edgeweb.core.devices import ANY_ARM64_SOC, HOST_SOC, OperatingSystem
from edgeweb.core.files import NamedFile
from edgeweb.core.findings import invalid_request, problem, refusing_bad_values
from edgeweb.core.shapes import parse_shape
from edgeweb.core.signatures import Signature
from edgeweb.core.tolerances import parse_limits, split_items
from edgeweb.fleet import registry
from edgeweb.fleet.models import Device
from edgeweb.jobs import form_fields
from edgeweb.library import versions
from edgeweb.library.models import ModelVersion
from edgeweb.teams.models import Team
from edgeweb.web.ids import is_id

Request = TypeVar("Request", bound=Placement)

_RECENT_MODELS = 100
_VERIFICATION_FIELDS = (*SAMPLE_ROLES, "preprocess", "limits", "loss_limits", "state", "sequence", "samples")
_FILES = TypeAdapter(list[NamedFile])
_RUN_ON = {
    "": "A device, or else a simulator",
    "device": "A device only",
    "simulator": "The backend's simulator",
    "none": "Nothing: build only",
}


class DeployForm(forms.Form):
    """Always bound: to what the person has entered so far, over the defaults."""

    run_on = form_fields.select("Run on", _RUN_ON.items())
    os = form_fields.select(
        "Operating system", [("", "Any"), *((name, name.capitalize()) for name in get_args(OperatingSystem))]
    )
    runs = form_fields.count("Timed runs", DEFAULT_RUNS)
    warmup = form_fields.count("Warm-up runs", Placement.model_fields["warmup"].default)
    threads = form_fields.count("Threads", Placement.model_fields["threads"].default)
    samples = form_fields.count("Samples to generate", 1)
    inputs = form_fields.files(
        "Inputs", "Arrays in .npz or .npy, or images, or a zip of them. Without any, edgeweb generates them."
    )
    calibration = form_fields.files(
        "Calibration samples", "What int8 is fitted to. Without any, it is the inputs, or else noise."
    )
    expected = form_fields.files("Expected outputs", "Arrays that the device must also agree with.")
    preprocess = form_fields.text(
        "Preprocessing of images", "unit", "imagenet, unit, raw or signed; bgr; stretch; mean=… std=…"
    )
    limits = form_fields.text("Limits", "The usual rule", "Such as 1e-3, 30dB or boxes=0.5")
    loss_limits = form_fields.text("Limits on what a precision loses", "The usual rule", "In the same form")
    state = form_fields.text("State", "None", "OUTPUT=INPUT feeds each sample the last one’s")
    sequence = form_fields.select(
        "The samples are", [("", "Independent"), ("true", "Steps of a sequence")], "Steps keep the model’s hidden state"
    )

    def __init__(self, team: Team, entered: Mapping[str, Any]) -> None:
        self.team = team
        self.backends = registry.backends()
        self.devices = list(registry.devices_of(team))
        self.entered = {"soc": next(iter(self.attached_socs), HOST_SOC), **entered}
        self.entered.setdefault("backend", self.suitable_backend)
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
        return versions.get_or_refused(self.team, int(chosen) if is_id(chosen) else 0)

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
    def sample_fields(self) -> list[tuple[forms.BoundField, list[NamedFile]]]:
        return [(self[field], self._files(field)) for field in SAMPLE_ROLES]

    @property
    def method_field(self) -> forms.BoundField | None:
        return self[self._method] if self._method in self.fields else None

    @cached_property
    def signature(self) -> Signature | None:
        if self.version is None or (inspection := self.version.inspection) is None:
            return None
        chosen = self.entered.get(self._method)
        return next((method for method in inspection.methods if method.method == chosen), inspection.methods[0])

    @property
    def has_verification_options(self) -> bool:
        return any(self.entered.get(field) for field in _VERIFICATION_FIELDS)

    @property
    def has_more_options(self) -> bool:
        return any(self.entered.get(field) for field in {*self.base_fields, "device"} - set(_VERIFICATION_FIELDS))

    def placement(self) -> Placement:
        return self._as(Placement)

    def deploy_request(self) -> DeployRequest:
        if self.version is None:
            raise problem("no-model", "request", "No model is chosen.", "Drop a model file, or try the sample.")
        texts = self._values({self._method: "method"} if self.method_field else {})
        return self._as(
            DeployRequest,
            **texts,
            **{field: self._files(field) for field in SAMPLE_ROLES},
            **{field: parse_limits(split_items(self.cleaned_data[field])) for field in ("limits", "loss_limits")},
            model_version=self.version.id,
            shapes={name: parse_shape(text) for name, text in self._values(self._shapes).items()},
            preprocess=self.cleaned_data["preprocess"],
            sequence=self.cleaned_data["sequence"] or False,
            state=dict(pair.partition("=")[::2] for pair in split_items(self.cleaned_data["state"])),
        )

    @property
    def _method(self) -> str:
        return f"method-{self.version.id if self.version else ''}"

    def _files(self, field: str) -> list[NamedFile]:
        try:
            return _FILES.validate_json(self.entered.get(field) or "[]")
        except ValidationError as error:
            raise BadRequest from error

    def _as(self, kind: type[Request], **more: object) -> Request:
        values = self._values({field: field for field in Placement.model_fields if field in self.fields})
        with refusing_bad_values():
            return kind.model_validate({"backend": "", **values, "options": self._values(self._options), **more})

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

    @property
    def suitable_backend(self) -> str:
        inspection = self.version.inspection if self.version else None
        uploaded = inspection.format if inspection else "onnx"

        def unfitness(backend: BackendInfo) -> tuple[bool, ...]:
            ready = backend.export.ready and backend.device.ready
            # A backend lists its own format first. Failing that, ONNX has the converters that take the most models.
            reads, natively = uploaded in backend.formats, [uploaded] == backend.formats[:1]
            return (
                self.entered["soc"] not in backend.socs,
                not reads,
                not ready,
                backend.accelerator != (inspection.compiled_for if inspection else ""),
                not natively,
                "onnx" not in backend.formats,
            )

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
        backends = [(backend.id, _label(backend)) for backend in self.backends.values()]
        precisions = self.backend.precisions if self.backend else []
        self.fields.update(
            model_version=form_fields.select(
                "Or use an earlier upload", [("", "Choose a model"), *((str(it.id), str(it)) for it in recent)]
            ),
            soc=form_fields.select("SoC", by_vendor.items()),
            backend=form_fields.select("Backend", backends),
            device=form_fields.select(
                "Device", [("", "Any that fits"), *((it.hardware_id, str(it)) for it in self.devices)]
            ),
            precision=form_fields.select(
                "Precision", [("", "As the model is"), *((name, name) for name in precisions)]
            ),
        )

    def _add_shapes(self) -> None:
        if not (self.version and self.signature and (inspection := self.version.inspection)):
            return
        if inspection.other_methods:
            self.fields[self._method] = form_fields.select(
                "Method", [(each.method, each.method) for each in inspection.methods]
            )
        for position, spec in enumerate(self.signature.inputs):
            if spec.has_free_axes and not spec.encoded_image:
                method = f"-{inspection.methods.index(self.signature)}" if inspection.other_methods else ""
                field = f"shape-{self.version.id}{method}-{position}"
                self._shapes[field] = spec.name
                self.fields[field] = form_fields.text(f"Shape of {spec.name}", spec.shape_text)

    def _add_options(self) -> None:
        for option in self.backend.options if self.backend else ():
            field = f"option-{self.entered['backend']}-{option.name}"
            self._options[field] = option.name
            self.fields[field] = form_fields.for_option(option)
            self.entered.setdefault(field, str(option.default).lower())


def _label(backend: BackendInfo) -> str:
    if not backend.export.ready:
        return f"{backend.name} (not ready)"
    return backend.name if backend.device.ready else f"{backend.name} (not ready for devices)"


def _soc_of(device: Device) -> str | None:
    platform = device.report.platform
    return device.report.soc or (ANY_ARM64_SOC if platform and platform.abi == "aarch64" else None)
