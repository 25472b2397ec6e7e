"""What every page must meet, whatever it shows."""

import pytest
from axe_playwright_python.sync_playwright import Axe

# Cards clip what they hold, so the page's own width would not show all that sticks out.
STICKING_OUT = """() => [document.documentElement, ...document.querySelectorAll(".card, .log-view, .top, .top nav")]
    .filter(box => box.scrollWidth > box.clientWidth).map(box => box.outerHTML.slice(0, 100))"""
UNLABELLED = """() => [...document.querySelectorAll("input, select, button, a")]
    .filter(it => it.checkVisibility() && !it.labels?.length && !it.ariaLabel)
    .filter(it => !(it.matches("a, button") && it.textContent.trim()))
    .map(it => it.outerHTML)"""
_MOST_TABS = 60


def serious_findings(page):
    """Returns axe-core's serious and critical violations, in both themes and with every <details> open."""
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    findings = []
    for theme in ("dark", "light"):
        page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        findings += [
            f"{page.url}, {theme}: {rule['id']} at {node['target']}: {node['failureSummary']}"
            for rule in Axe().run(page).response["violations"]
            if rule["impact"] in ("serious", "critical")
            for node in rule["nodes"]
        ]
    return findings


def tab_to(control, key="Tab"):
    for _ in range(_MOST_TABS):
        if control.evaluate("control => control === document.activeElement"):
            return
        control.page.keyboard.press(key)
    pytest.fail(f"{key} never reaches {control}")
