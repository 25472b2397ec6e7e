"""Reading a device's sensors, and waiting for it to cool."""

import time

import pytest

from edgeweb.protocol.results import Result
from tests.support.waiting import wait_until
from tests.workers.support import cancelled_at
from workers.devices import sensors
from workers.devices.sensors import Reading
from workers.host.context import Context, Stopped
from workers.running import heat

BATTERY_SERVICE = """\
Current Battery Service state:
  USB powered: true
  present: true
  level: 87
  scale: 100
  voltage: 4210
  temperature: 312
"""
THERMAL_SERVICE = """\
Thermal Status: 0
Cached temperatures:
\tTemperature{mValue=91.0, mType=0, mName=CPU0, mStatus=3}
HAL Ready: true
Current temperatures from HAL:
\tTemperature{mValue=44.300003, mType=0, mName=CPU0, mStatus=0}
\tTemperature{mValue=46.5, mType=1, mName=GPU0, mStatus=0}
\tTemperature{mValue=87.0, mType=8, mName=socd, mStatus=0}
"""
QUALCOMM_ZONES = """\
zone 41200 cpu-1-0
zone 43900 nspss-0
zone 95000 cpu-hw-trip-0
zone 75000 lmh-dcvs-00
zone 87 soc
zone -273000 gpuss-1
zone 55000 pa-therm0
"""


@pytest.mark.parametrize(
    ("output", "reading"),
    [
        ("", Reading()),
        (BATTERY_SERVICE, Reading(87, 31.2, of_battery=True)),
        (BATTERY_SERVICE.replace("present: true", "present: false"), Reading()),
        (BATTERY_SERVICE + THERMAL_SERVICE, Reading(87, 46.5)),
        (QUALCOMM_ZONES + BATTERY_SERVICE, Reading(87, 43.9)),
        ("zone 27800 acpitz\nmonitor 61000 nvme\nmonitor 52125 k10temp\ncharge 40", Reading(40, 52.1)),
        ("zone 27800 acpitz\nmonitor 61000 nvme", Reading(None, 27.8)),
        ("zone nan cpu\nzone 0 gpu\nzone 87 soc\ncharge 255\ncell 1e9", Reading()),
    ],
)
def test_the_chips_temperature_is_preferred_and_nonsense_is_left_out(output, reading):
    assert sensors.parse(output) == reading


@pytest.mark.parametrize("name", ["linux", "android"])
def test_a_board_without_sensors_reports_none(rig, name):
    assert sensors.read(rig[name].link, Context()) == Reading()


@pytest.fixture
def link(rig, monkeypatch):
    monkeypatch.setattr(heat, "SAMPLE_SECONDS", 0.05)
    rig.sshd.set_temperature(80)
    return rig["ssh"].link


def measured(link, context):
    watched, result = heat.TemperatureMonitor(link, context), Result()
    with watched.watching():
        pass
    watched.record(result)
    return result


def test_a_measurement_waits_for_a_hot_device_to_cool(rig, link):
    log = []
    result = measured(link, Context(lambda line: (log.append(line), rig.sshd.set_temperature(50))))
    assert log[0] == "The device is at 80 °C. Waiting up to 120 s for it to cool to 65 °C"
    assert (result.temperature.before_c, result.temperature.after_c, result.notes) == (50, 50, [])
    assert 0 < result.temperature.waited_seconds < 60


def test_a_device_that_stays_hot_is_measured_with_a_note(link, monkeypatch):
    monkeypatch.setenv("EDGEWEB_COOL_SECONDS", "0.3")
    result = measured(link, Context())
    assert result.temperature.waited_seconds >= 0.3
    assert "still hot (80 °C, against a limit of 65 °C)" in result.notes[0]


def test_the_wait_can_be_cancelled(link):
    with pytest.raises(Stopped):
        measured(link, cancelled_at("Waiting up to"))


def test_a_long_run_is_sampled_and_each_reading_finds_its_run(rig, link, monkeypatch):
    monkeypatch.setenv("EDGEWEB_HOT_CELSIUS", "90")
    watched, result = heat.TemperatureMonitor(link, Context()), Result()

    def curve(runs=10**6):
        return watched.by_run([1] * runs)

    with watched.watching():
        started = time.monotonic()
        watched.see("Measuring up to 9 runs, for up to 1 s")
        for degrees in (95, 85):
            rig.sshd.set_temperature(degrees)
            wait_until(lambda degrees=degrees: degrees in dict(curve()).values())
    watched.record(result)
    assert result.temperature.summary == "80 °C before, 85 °C after, 95 °C at most"
    assert 50 <= curve()[0][0] < curve()[-1][0] < (time.monotonic() - started) * 1000
    assert curve(runs=10) == []
