from collections.abc import Iterator
from html import escape
from typing import Any

from django import forms
from django.forms.utils import flatatt
from django.utils.html import format_html
from django.utils.safestring import SafeString


class LongSelect(forms.Select):
    """Django's own renders two templates for each option, which takes a fifth of a second for a thousand devices."""

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        options = SafeString("\n".join(_lines(self.choices, set(self.format_value(value) or ()))))
        return format_html('<select name="{}"{}>\n{}\n</select>', name, flatatt(self.attrs | (attrs or {})), options)


def _lines(choices: Any, to_select: set[str]) -> Iterator[str]:
    for value, label in choices:
        if isinstance(label, list):
            yield from (f'<optgroup label="{escape(value)}">', *_lines(label, to_select), "</optgroup>")
        else:
            yield f'<option value="{escape(value)}"{" selected" if value in to_select else ""}>{escape(label)}</option>'
            to_select.discard(value)
