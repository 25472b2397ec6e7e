import pytest
from django import forms
from pytest_django.asserts import assertHTMLEqual

from edgeweb.jobs.forms.widgets import LongSelect

CHOICES = [("", "Any"), ('"><b>', "<i>&"), ("<Vendor>", [("a", "A"), ("b", "B")]), ("b", "B again")]


@pytest.mark.parametrize("value", [None, "", '"><b>', "b", "unknown"])
def test_a_long_select_draws_what_djangos_does(value):
    attrs = {"id": "id_device", "aria-invalid": "true", "disabled": True, "required": False}
    ours, theirs = (kind(choices=CHOICES).render("de<vice", value, attrs) for kind in (LongSelect, forms.Select))
    assertHTMLEqual(ours, theirs)
