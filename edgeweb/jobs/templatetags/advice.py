"""Sentences of findings, verdicts and warnings, in a page's terms. Every template has these filters."""

import functools
import re

from django import template
from django.core.signals import request_started
from django.dispatch import receiver
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from edgeweb.common.findings import Changes, Finding
from edgeweb.fleet import registry
from edgeweb.jobs import advice

register = template.Library()
register.filter(advice.labels_in)

_CODE = re.compile(r"`([^`]+)`")
_BLAMED = re.compile(r"“(.+?)”: ")


@functools.cache
def _backend_names() -> dict[str, str]:
    return {backend.id: backend.name for backend in registry.backends().values()}


@receiver(request_started)
def _forget_backend_names(**_: object) -> None:
    """Clears the cache at each request, so that a page reads the backends' names once."""
    _backend_names.cache_clear()


@register.filter
def reworded(text: object) -> str:
    """Rewords advice for a page as plain text, which suits an attribute."""
    return advice.for_page(str(text), _backend_names)


@register.filter
def prose(text: object) -> SafeString:
    """Rewords advice for a page as HTML, with text between backticks shown as code."""
    return mark_safe(_CODE.sub(r"<code>\1</code>", escape(reworded(text))))


@register.filter
def in_words(changes: Changes) -> str:
    return reworded(changes.flags.replace(" --", " and --"))


@register.filter
def fields_named(finding: Finding) -> list[str]:
    """Returns the label of the field whose value the finding refuses, or else the labels that its fix names."""
    blamed = _BLAMED.match(finding.cause)
    return [blamed[1]] if blamed else advice.labels_in(finding.fix)


@register.filter
def backends_named(finding: Finding) -> list[tuple[str, str]]:
    names = _backend_names()
    return [(backend, names[backend]) for backend in advice.backends_in(finding.fix, names)]
