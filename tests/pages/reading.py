"""Extracts a page's text, form values and errors from a response."""

import html
import re
from html.parser import HTMLParser

from django.utils.html import strip_tags

HTMX = {"HX-Request": "true"}


def text(response, status=200):
    assert response.status_code == status, response
    markup = re.sub(r"<(template|script).*?</\1>", "", response.text, flags=re.DOTALL)
    return " ".join(html.unescape(strip_tags(markup.replace("<", " <"))).split())


class _Form(HTMLParser):
    def __init__(self, form_id):
        super().__init__()
        self.form_id, self.inside, self.values, self.open = form_id, False, {}, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = given.get("name")
        if tag == "form":
            self.inside = given.get("id") == self.form_id
        elif not self.inside:
            return
        elif tag == "input" and name and (given.get("type") != "checkbox" or "checked" in given):
            self.values[name] = given.get("value", "")
        elif tag in ("select", "textarea"):
            self.open = name and (tag, name)
        elif tag == "option" and self.open and ("selected" in given or self.open[1] not in self.values):
            self.values[self.open[1]] = given["value"]

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = re.sub(r"\r\n?|\n", "\r\n", data.removeprefix("\n"))

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None


def form_values(response, form_id="deploy"):
    """What a browser would send for the form, untouched."""
    form = _Form(form_id)
    form.feed(response.text)
    return form.values


def field_errors(response):
    """The messages that stand beside fields, by the field's name."""
    markup = re.sub(r"<template.*?</template>", "", response.text, flags=re.DOTALL)
    found = re.findall(r'<ul class="errorlist" id="id_([^"]+)_error"[^>]*>(.*?)</ul>', markup)
    return {field: html.unescape(strip_tags(message)) for field, message in found}


def finding_ids(response):
    return re.findall(r'data-finding="([^"]+)"', response.text)
