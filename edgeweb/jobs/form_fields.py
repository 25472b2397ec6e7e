"""The kinds of field in the deploy form. All are optional text, which the API's own rules then judge."""

from collections.abc import Iterable
from typing import Any

from django import forms

from edgeweb.core.backends import Option


def select(label: str, choices: Iterable[tuple[str, Any]] = (), help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, required=False, help_text=help_text, widget=forms.Select(choices=list(choices)))


def count(label: str, default: object, help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"inputmode": "numeric", "placeholder": default})
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


def text(label: str, placeholder: str, help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder, "spellcheck": "false"})
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


def files(label: str, help_text: str) -> forms.CharField:
    """The page's script uploads them, and puts their names and hashes here as JSON."""
    return forms.CharField(label=label, required=False, help_text=help_text, widget=forms.HiddenInput)


def for_option(option: Option) -> forms.CharField:
    if option.type == "int":
        return count(option.name, option.default, option.help)
    values = ["true", "false"] if option.type == "bool" else option.choices
    return select(option.name, [(value, value) for value in values], option.help)
