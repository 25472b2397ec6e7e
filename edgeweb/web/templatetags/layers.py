"""How the pages word and draw a trace of a model's layers."""

import json

from django import template

from edgeweb.protocol.layers import LayerTrace, error_text

register = template.Library()


@register.filter
def error(value: float | str | None) -> str:
    """Formats a layer's error. A template passes an empty string for one that was not measured."""
    return error_text(None if isinstance(value, str) else value)


@register.filter
def as_json(trace: LayerTrace) -> str:
    return json.dumps([layer.model_dump() for layer in trace.layers])


@register.filter
def rank_in(name: str, trace: LayerTrace) -> int | None:
    return trace.worst.index(name) + 1 if name in trace.worst else None


@register.filter
def missing_from(names: list[str], trace: LayerTrace) -> list[str]:
    listed = {layer.name for layer in trace.layers}
    return [name for name in names if name not in listed]
