import itertools
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from edgeweb.jobs.logfiles import log_reading
from tests.support.callers import ok

TEXT = st.text("aAßẞİé \r", max_size=8)
LINES = st.lists(TEXT.map(lambda text: f"{text}\n"), max_size=12)
SIZES = st.integers(1, 20)


def written(tmp_path_factory, lines, unfinished):
    """The file, and where each line begins and the last one ends."""
    path = tmp_path_factory.getbasetemp() / "read.log"
    path.write_bytes(("".join(lines) + unfinished).encode())
    return path, [0, *itertools.accumulate(len(line.encode()) for line in lines)]


@given(lines=LINES, unfinished=TEXT, size=SIZES)
def test_reading_on_gives_every_whole_line_and_no_part_of_one(tmp_path_factory, lines, unfinished, size):
    path, _ = written(tmp_path_factory, lines, unfinished)
    read = b""
    while more := log_reading.lines_from(path, len(read), size):
        read += more
    assert read.decode() == "".join(lines)


@given(lines=LINES, unfinished=TEXT, size=SIZES, around=st.integers(-5, 200))
def test_a_window_is_whole_lines_and_holds_its_byte(tmp_path_factory, lines, unfinished, size, around):
    path, starts = written(tmp_path_factory, lines, unfinished)
    with patch.object(log_reading, "WINDOW_BYTES", size):
        start, text = log_reading.window(path, around)
    assert text.decode() == "".join(lines[starts.index(start) : starts.index(start + len(text))])
    assert start <= around < start + len(text) or around not in range(starts[-1])


@given(lines=LINES, unfinished=TEXT, size=SIZES, numbers=st.lists(st.integers(0, 14)))
def test_numbers_lead_to_their_lines(tmp_path_factory, lines, unfinished, size, numbers):
    path, starts = written(tmp_path_factory, lines, unfinished)
    with patch.object(log_reading, "_BLOCK_BYTES", size):
        found = log_reading.offsets_of(path, numbers)
    assert found == [start for number, start in enumerate(starts[:-1], 1) if number in numbers]


@given(lines=LINES, unfinished=TEXT, size=SIZES, text=st.sampled_from(["a", "A a", "É", "ß", "aİ"]))
def test_a_search_finds_each_line_once_in_any_case(tmp_path_factory, lines, unfinished, size, text):
    path, starts = written(tmp_path_factory, lines, unfinished)
    with patch.object(log_reading, "_BLOCK_BYTES", size):
        found = list(log_reading.search(path, text))
    assert found == [start for start, line in zip(starts, lines, strict=False) if text.casefold() in line.casefold()]


def test_a_line_is_found_and_read_through_the_api(owner, stand_in, make_job, monkeypatch):
    job = make_job("running")
    ok(stand_in.held(job).log("run", "\n".join(f"línea {number}." for number in range(5000))))
    route, log = f"/jobs/{job.id}/log", job.log_path.read_bytes()
    (offset,) = ok(owner.api.get(f"{route}/offsets", text="LÍNEA 2500."))["offsets"]
    assert ok(owner.api.get(f"{route}/offsets", line=log[:offset].count(b"\n") + 1))["offsets"] == [offset]
    window = ok(owner.api.get(f"{route}/window", around=offset))
    assert "línea 2500." in window["text"] == log[window["start"] : window["end"]].decode()
    assert ok(owner.api.get(f"{route}/window", around=10**30))["end"] == len(log)
    monkeypatch.setattr("edgeweb.jobs.routes.logs._MOST_FOUND", 2)
    assert ok(owner.api.get(f"{route}/offsets", text="línea"))["has_more"]
