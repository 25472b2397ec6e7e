"""Finding a device's power meter, and turning its readings into watts."""

import shutil

import pytest

from edgeweb.protocol.deployments import DeployRequest
from workers.devices import power
from workers.devices.power import Meter, Reading
from workers.host.context import Context
from workers.running.energy import is_wanted, mean_watts

SERVICE = "  AC powered: false\n  USB powered: false\n  present: true\n  voltage: 4000\n"
RAILS = "rail t=16086645\nrail CH0(T=16086645)[VSYS_PWR_MODEM], 1500000\nrail CH3(T=16086645)[S2M_VDD_CPUCL2], 500000"
AGX_ORIN = "\n".join(
    f"channel 20000 100 {it}" for it in ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0", "VDDQ_VDD2_1V8AO")
)
PI_5 = """\
   3V3_SYS_A current(1)=0.50000000A
  VDD_CORE_A current(7)=2.00000000A
   3V3_SYS_V volt(9)=3.00000000V
  VDD_CORE_V volt(15)=0.75000000V
     EXT5V_V volt(24)=5.09066000V"""


@pytest.mark.parametrize(
    ("output", "charging", "figure"),
    [
        ("", None, None),
        ("charger 1\nrapl - package-0\nchannel - - -", None, None),
        ("battery 4000000 -500000 - Discharging\ncharger 0", False, 2),
        ("battery 12000000 - 9000000 Discharging", False, 9),
        ("battery 4000000 500000 - Charging", True, None),
        ("battery 4000000 0 - Not charging", True, None),
        ("battery 4000000 -100000 - Discharging\ncharger 1", True, None),
        (f"service_current -500000\n{SERVICE}", False, 2),
        (f"service_current 500\n{SERVICE}", False, 2),
        ("battery 4000 500 - Discharging", False, 2),
        (f"service_current 500\n{SERVICE.replace('4000', '4000000')}", False, 2),
        (f"service_current 500\n{SERVICE.replace('4000', '4')}", False, None),
        (f"battery 4000000 -500000 - Discharging\nbattery 4000000 500000 - Discharging\n{SERVICE}", False, 2),
        ("battery 12000000 - 9000000 Discharging\nbattery 12000000 - 1000000 Discharging", False, 10),
        (f"service_current Unknown get option: current_now\n{SERVICE}", False, None),
        (f"service_current 500000\n{SERVICE.replace('USB powered: false', 'USB powered: true')}", True, None),
        (f"service_current 500000\n  (UPDATES STOPPED -- use 'reset' to restart)\n{SERVICE}", None, None),
        (f"{RAILS}\nbattery 4000000 500000 - Charging", True, 2),
        (AGX_ORIN, None, 6),
        ("channel 5000 1000 VDD_IN\nchannel 5000 400 VDD_CPU_GPU_CV", None, 5),
        (PI_5, None, 3),
        (PI_5.replace("VDD_CORE_V", "OTHER_V"), None, None),
        ("shunt 1500000 ina226", None, 1.5),
        ("rapl 3000000 package-0\nrapl 1000000 core\nrapl 9000000 psys", None, 3),
    ],
)
def test_only_a_monitor_or_a_discharging_battery_is_a_meter_and_nothing_counts_twice(output, charging, figure):
    reading = power.parse(output)
    assert (reading.charging, reading.meter and (reading.meter.joules or reading.meter.watts)) == (charging, figure)


def counted(*joules):
    return [Reading(uptime=second, meter=Meter("counter", joules=each)) for second, each in enumerate(joules)]


def gauged(*watts):
    return [Reading(meter=each and Meter("gauge", watts=each)) for each in watts]


@pytest.mark.parametrize(
    ("readings", "watts"),
    [
        (counted(10, 13, 16), 3),
        (counted(10, 10, 10), None),
        (counted(10, 2, 16), None),
        (counted(10), None),
        (gauged(1, 2, 4, 6), 5),
        (gauged(4, 4, 4, None), None),
    ],
)
def test_readings_that_make_no_sense_give_no_power(readings, watts):
    assert mean_watts(readings[0].meter, readings) == watts


@pytest.mark.parametrize(("readings", "watts"), [(gauged(1, 1, 1, 1), None), (gauged(1, 1, 1, 4), 4)])
def test_a_slow_gauges_idle_readings_are_not_reported_as_the_runs_power(readings, watts):
    assert mean_watts(Meter("gauge", watts=1, is_slow=True), readings) == watts


@pytest.mark.parametrize(("options", "wanted"), [({}, True), ({"runs": 4}, False), ({"max_seconds": 2}, False)])
def test_a_brief_job_does_not_wait_for_a_battery(options, wanted):
    request = DeployRequest(soc="host", backend="b", model_version=1, **options)
    assert is_wanted(Meter("battery", watts=1, is_slow=True), request) == wanted


@pytest.mark.parametrize("name", ["linux", "android"])
def test_a_board_with_neither_has_no_meter(rig, name):
    reading = power.parse(rig[name].link.shell(power.SCRIPT, Context(), 60).text)
    assert (reading.uptime > 0, reading.charging, reading.meter) == (True, None, None)


def test_a_raspberry_pis_firmware_is_asked(rig):
    firmware = f"vcgencmd() {{ [ $1 = pmic_read_adc ] && echo '{PI_5}'; }}\n"
    assert power.parse(rig["linux"].link.shell(firmware + power.SCRIPT, Context(), 60).text).meter.watts == 3


@pytest.mark.parametrize(
    ("folder", "files", "figure"),
    [
        ("hwmon/hwmon3", {"name": "ina3221", "in1_label": "VDD_IN", "in1_input": 5000, "curr1_input": 800}, 4),
        ("hwmon/hwmon3", {"name": "ina226", "power1_input": 2500000}, 2.5),
        ("powercap/intel-rapl:0", {"name": "package-0", "energy_uj": 7000000}, 7),
        ("power_supply/BAT0", {"type": "Battery", "status": "Discharging", "power_now": 8000000}, 8),
        ("power_supply/mouse", {"type": "Battery", "scope": "Device", "status": "Discharging", "power_now": 9}, None),
    ],
)
def test_the_kernels_files_are_read(rig, folder, files, figure):
    for name, value in files.items():
        rig.sshd.write(f"class/{folder}/{name}", value)
    try:
        meter = power.parse(rig["ssh"].link.shell(power.SCRIPT, Context(), 60).text).meter
    finally:
        shutil.rmtree(rig.sshd.folder / "class" / folder)
    assert (meter and (meter.joules or meter.watts)) == figure
