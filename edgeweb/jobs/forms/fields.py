"""Builds the deploy form's fields for one model and backend, and converts a request to their texts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from django import forms

from edgeweb.jobs.forms import kinds
from edgeweb.jobs.forms.options import OPTIONS, FormOption, label_of
from edgeweb.jobs.forms.widgets import LongSelect
from edgeweb.library.models import ModelVersion
from edgeweb.modelfiles import shapes
from edgeweb.modelfiles.signatures import Signature
from edgeweb.protocol.backends import INFERENCE, BackendInfo
from edgeweb.protocol.deployments import DeployRequest

SelectChoices = list[tuple[str, Any]]  # A value with its label, or a group's label with its choices.


def method_field(version: ModelVersion) -> str:
    return f"method-{version.id}"


def of(version: ModelVersion | None, signature: Signature | None, backend: BackendInfo | None) -> dict[str, FormOption]:
    """Returns the form's options by field name.

    Some names include the model or the backend, so that a value for one is never applied to another.
    """
    fields: dict[str, FormOption] = {}
    for option in OPTIONS:
        if option.name == "options":
            fields.update(_of_backend(option, backend) if backend else ())
        elif option.name == "workload":
            fields.update(_of_workloads(option, backend) if backend else ())
        elif option.section == "inspection":
            fields.update(_of_model(option, version, signature) if version and signature else ())
        else:
            fields[option.name] = option
    return fields


def texts_of(request: DeployRequest, version: ModelVersion, backend: BackendInfo | None) -> dict[str, str]:
    """Returns the text that each field must hold to make this request."""
    assert version.inspection
    signature = version.inspection.signature(request.method)
    given = {shapes.input_named(signature.inputs, name): shape for name, shape in request.shapes.items()}
    values: dict[str, Any] = dict(request)
    values |= {"name": version.model.name, "method": signature.method, "shapes": given}
    return {
        field: written(option, values[option.name] if option.key is None else values[option.name].get(option.key))
        for field, option in of(version, signature, backend).items()
    }


def written(option: FormOption, value: object) -> str:
    text = "" if value is None else option.kind.write(value)
    return "" if option.blank and option.choices and text not in option.choices else text


def build_field(option: FormOption, choices: SelectChoices, entered: str) -> forms.Field:
    """Builds the Django field for an option. It accepts any text, which the option's kind validates later."""
    typed = {"placeholder": option.blank, "spellcheck": "false"}
    widgets: Mapping[kinds.Control, forms.Widget] = {
        "text": forms.TextInput(typed),
        "count": forms.TextInput({**typed, "inputmode": "numeric"}),
        "select": LongSelect(choices=_with_entered(option, choices, entered)),
        "tick": forms.CheckboxInput({"value": "true"}),
        "lines": forms.Textarea({"rows": 2, "placeholder": option.blank}),
        "files": forms.HiddenInput(),
    }
    return forms.Field(label=option.label, help_text=option.help, required=False, widget=widgets[option.kind.control])


def _with_entered(option: FormOption, choices: SelectChoices, entered: str) -> SelectChoices:
    """Adds the entered value to the choices if they lack it, or the browser would silently select another."""
    known = {value for name, inner in choices for value in (dict(inner) if isinstance(inner, list) else [name])}
    lacking = "A deleted model" if option.name == "model_version" else f"{entered} (not available)"
    first = [("", option.blank)] if option.blank else []
    return [*first, *choices, *([(entered, lacking)] if entered and entered not in known else [])]


def _of_model(option: FormOption, version: ModelVersion, signature: Signature) -> Iterator[tuple[str, FormOption]]:
    assert version.inspection
    methods = [each.method for each in version.inspection.methods]
    if option.name == "method":
        if len(methods) > 1:
            yield method_field(version), replace(option, choices={name: name for name in methods})
        return
    method = f"-{methods.index(signature.method)}" if len(methods) > 1 else ""
    for position, spec in enumerate(signature.inputs):
        if spec.has_free_axes and not spec.encoded_image:
            kind, label = kinds.shape_of([spec.name, spec.alias]), label_of(option, spec.name)
            own = replace(option, key=spec.name, label=label, kind=kind, blank=spec.shape_text)
            yield f"shape-{version.id}{method}-{position}", own


def _of_workloads(option: FormOption, backend: BackendInfo) -> Iterator[tuple[str, FormOption]]:
    """Yields the field that chooses a workload, unless the model decides it."""
    names = {workload.id: workload.name for workload in backend.workloads if not workload.decoders}
    default = names.pop(INFERENCE, "Choose one")
    if names:
        yield option.name, replace(option, choices=names, blank=default)


def _of_backend(option: FormOption, backend: BackendInfo) -> Iterator[tuple[str, FormOption]]:
    for each in backend.options:
        values = ["true", "false"] if each.type == "bool" else each.choices
        own = replace(
            option,
            key=each.name,
            label=label_of(option, each.name),
            kind=kinds.of_backend(each),
            help=each.help,
            blank="" if values else str(each.default),
            choices={value: value for value in values},
        )
        yield backend_field(backend, each.name), own


def backend_field(backend: BackendInfo, option: str) -> str:
    return f"option-{backend.id}-{option}"
