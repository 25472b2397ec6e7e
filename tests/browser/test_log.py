import json

import pytest
from playwright.sync_api import expect

from edgeweb.protocol.results import Temperature
from tests.support import samples

SCROLL_TOP = "document.querySelector('.log-view').scrollTop"


@pytest.fixture
def task(puppet, job):
    return puppet.take(job["id"])


def numbered(start, stop):
    return [f"línea {number}" for number in range(start, stop)]


def lines_of(page, stage):
    return page.locator(f"#log [data-stage={stage}] .log-line")


def test_a_late_joiner_gets_the_whole_log_by_stage_and_then_the_rest_live(page, job, task):
    for number in range(3):
        task.log("export", f"export {number}")
        task.log("build", f"build {number}")
    page.goto(job["url"])
    expect(lines_of(page, "build")).to_have_text(["build 0", "build 1", "build 2"])
    page.locator("[data-stage=build] > summary").click()
    task.stages(export="succeeded")
    expect(page.locator(".stages [data-stage=export]")).to_have_attribute("data-status", "succeeded")
    expect(lines_of(page, "export")).to_have_text(["export 0", "export 1", "export 2", "The export stage is succeeded"])
    expect(lines_of(page, "build").first).to_be_hidden()
    expect(lines_of(page, "export").first).to_be_visible()


@pytest.mark.large
def test_the_log_resumes_after_a_restart_without_a_gap_or_a_repeat(page, own_stack, job, task, tolerated):
    tolerated.extend(["net::ERR_", "status of 502", "Status Error Code 502", "htmx:"])
    page.goto(job["url"])
    task.log("export", "\n".join(numbered(0, 5)))
    expect(lines_of(page, "export")).to_have_count(5)
    # A proxy answers in the server's place, and keeps doing so until the page has missed some lines.
    page.route("**/events*", lambda route: route.fulfill(status=502))
    with page.expect_response(lambda response: response.status == 502):
        own_stack.stop()
    expect(page.locator(".log-connection")).to_have_text("Reconnecting…")
    own_stack.start()
    task.log("export", "\n".join(numbered(5, 10)))
    page.unroute_all()
    expect(page.locator(".log-connection")).to_have_text("Live")
    task.log("export", "\n".join(numbered(10, 15)))
    task.finish(status="failed", findings=[samples.FINDING])
    expect(page.locator(".finding")).to_contain_text(samples.FINDING.cause)
    expect(lines_of(page, "export")).to_have_text(numbered(0, 15))
    expect(page.locator("#unreachable")).to_be_hidden()


def test_markup_stays_text(page, job, task):
    markup = ["<script>document.title = 'run'</script>", "\x1b[31m<img src=x>&amp;</div>", '<a hx-get="/">link</a>']
    task.log("export", "\n".join(markup))
    page.goto(job["url"])
    expect(lines_of(page, "export")).to_have_text([line.removeprefix("\x1b[31m") for line in markup])
    expect(page.locator(".log-content :is(script, img, a)")).to_have_count(0)
    for url in (job["url"], "/jobs", f"/?model_version={job['request']['model_version']}"):
        page.goto(url)
        expect(page.locator("main")).to_contain_text(job["model"]["name"])
        expect(page.locator("main img")).to_have_count(0)


def test_colours_are_rendered_and_other_control_sequences_dropped(page, job, task):
    styles = {
        "31": ("color", "rgb(255, 123, 114)"),
        "01;92": ("color", "rgb(126, 231, 135)"),
        "1": ("font-weight", "700"),
        "44": ("background-color", "rgb(108, 182, 255)"),
        "38;5;208": ("color", "rgb(255, 135, 0)"),
        "48;5;244": ("background-color", "rgb(128, 128, 128)"),
        "38;2;1;2;3;4": ("color", "rgb(1, 2, 3)"),
        "38:2::4:5:6": ("color", "rgb(4, 5, 6)"),
    }
    task.log("export", "\n".join(f"\x1b[{code}m({code})\x1b[m" for code in styles))
    task.log("export", "\x1b[31mopened\ncarried\x1b[39m")
    task.log("build", "\x1b[2K\x1b[?25la\x1b]0;title\x07b\x1b]8;;file:///x\x1b\\c\x1b(B\x08d\x1b[38;5m\x1b[0m\x1b[")
    page.goto(job["url"])
    for code, (name, value) in styles.items():
        expect(page.locator(".log-line span", has_text=f"({code})")).to_have_css(name, value)
    expect(page.locator(".log-line span", has_text="carried")).to_have_css(*styles["31"])
    assert lines_of(page, "build").inner_html() == "abcd"


def test_it_follows_the_running_stage_unless_the_reader_has_scrolled_away(page, job, task):
    task.stages(export="running", build="succeeded")
    task.log("build", "\n".join(numbered(0, 100)))
    page.goto(job["url"])
    task.log("export", "\n".join([*numbered(0, 100), "first tail"]))
    expect(page.get_by_text("first tail")).to_be_attached()
    page.locator(".log-view").scroll_into_view_if_needed()
    expect(page.get_by_text("first tail")).to_be_in_viewport()

    page.locator(".log-view").press("Home")
    page.wait_for_function(f"() => {SCROLL_TOP} === 0")
    task.log("export", "\n".join([*numbered(100, 200), "second tail"]))
    expect(page.get_by_text("second tail")).to_be_attached()
    expect(page.get_by_role("button", name="Follow")).to_have_attribute("aria-pressed", "false")
    assert page.evaluate(SCROLL_TOP) == 0

    page.get_by_role("button", name="Follow").click()
    task.log("export", "third tail")
    expect(page.get_by_text("third tail")).to_be_in_viewport()


def test_the_temperature_is_plotted_with_the_times(page, puppet, job, task):
    task.finish()
    run = puppet.take(job["id"])
    series = json.dumps({"samples_ms": [1.9] * 25 + [2.6] * 25, "temperatures_c": [[10, 52], [25, 71.5], [40, 69]]})
    result = samples.RESULT.model_copy(update={"temperature": Temperature(before_c=41, after_c=66, peak_c=71.5)})
    run.stages(run="succeeded")
    run.finish(result=result, artifacts=[run.upload("latency.json", series.encode())])
    page.goto(job["url"])

    expect(page.locator("#speed")).to_contain_text("41 °C before, 66 °C after, 71.5 °C at most")
    expect(page.locator("canvas")).to_have_attribute("data-plotted", "50")
    low, high = page.locator("canvas").evaluate("it => ['min', 'max'].map(end => Chart.getChart(it).scales.heat[end])")
    assert 30 < low < 52 < 71.5 < high < 90


@pytest.mark.large
def test_many_lines_and_samples_are_whole_but_only_what_is_in_view_is_laid_out(page, puppet, job, task):
    task.log("export", "\n".join(numbered(0, 20_000)))
    task.finish()
    run = puppet.take(job["id"])
    times = json.dumps({"samples_ms": [1.9] * 70_000 + [40.0] + [1.9] * 29_999})
    run.stages(run="succeeded")
    run.finish(result=samples.RESULT, artifacts=[run.upload("latency.json", times.encode())])
    page.goto(job["url"])

    expect(page.locator("canvas")).to_have_attribute("data-plotted", "100000")
    peak = "canvas => Math.max(...Chart.getChart(canvas).data.datasets[0].data.map(point => point.y))"
    assert page.locator("canvas").evaluate(peak) == 40
    expect(page.locator("[data-stage=export] > summary")).to_contain_text("20,000 lines")
    page.locator("#log").scroll_into_view_if_needed()
    expect(page.locator(".log-line").last).to_be_in_viewport()
    laid_out = "lines => lines.filter(line => line.checkVisibility({contentVisibilityAuto: true})).length"
    assert page.locator(".log-block > :first-child").evaluate_all(laid_out) < 20
    assert lines_of(page, "export").evaluate_all("lines => lines.map(line => line.textContent)") == numbered(0, 20_000)
