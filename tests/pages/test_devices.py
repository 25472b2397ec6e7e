import re

import pytest

from edgeweb.fleet.models import Device
from tests.pages.reading import text
from tests.support import samples


@pytest.fixture
def phone(stand_in):
    return Device.objects.get(hardware_id="phone-1")


def forget(person, device):
    return text(person.pages.post(f"/devices/{device.id}/forget", follow=True))


def test_no_devices_says_how_to_get_one(owner):
    page = text(owner.pages.get("/devices"))
    assert "no devices" in page
    assert "--virtual" in page


def test_each_device_is_described_as_far_as_it_is_known(owner, stand_in):
    locked = samples.phone("new", name="Locked", state="unauthorized", advice="Accept it.", platform=None, soc=None)
    stand_in.advertise(
        devices=[
            samples.phone(os_version="14", battery_percent=80, temperature_c=41.2, free_bytes=81 * 10**9),
            samples.board(),
            locked,
        ]
    )
    page = text(owner.pages.get("/devices"))
    assert "Use Idle Health No recent fault Battery 80% Temperature 41 °C" in page
    assert "SoC SM8650 Snapdragon 8 Gen 3 OS Android 14 ABI aarch64 libc bionic Free space 81 GB" in page
    assert "libc glibc 2.28 Link Virtual on bench emulated" in page
    assert "Locked Unauthorized Accept it." in page


def test_only_an_admin_is_offered_to_forget_and_only_what_has_gone(owner, teammate, stand_in):
    stand_in.advertise(devices=[samples.host()])
    assert text(owner.pages.get("/devices")).count("Forget") == 1
    assert "Forget" not in text(teammate.pages.get("/devices"))


def test_a_forgotten_device_goes_and_its_jobs_stay(owner, stand_in, make_job, phone):
    job = make_job(soc="SM8650")
    stand_in.advertise(devices=[])
    assert "Phone is forgotten" in forget(owner, phone)
    assert not Device.objects.filter(id=phone.id).exists()
    assert "Ran on Phone" in text(owner.pages.get(job.get_absolute_url()))


def test_an_attached_device_is_kept(owner, phone):
    assert "Phone is attached" in forget(owner, phone)
    assert phone in owner.team.devices.all()


def test_a_device_that_a_job_holds_is_kept(owner, stand_in, make_job, phone):
    make_job("running", soc="SM8650")
    stand_in.advertise(devices=[])
    assert "A job still holds Phone" in forget(owner, phone)
    assert phone in owner.team.devices.all()


def test_another_team_keeps_a_shared_device(owner, outsider, stand_in, phone):
    phone.teams.add(outsider.team)
    stand_in.advertise(devices=[])
    forget(owner, phone)
    assert list(phone.teams.all()) == [outsider.team]


def test_a_long_list_has_pages_and_a_search_to_which_its_buttons_return(owner, stand_in):
    assert b'role="search"' not in owner.pages.get("/devices").content
    phones = [samples.phone(f"id-{number}-x", name=f"Phöne {number}") for number in range(30)]
    stand_in.advertise(devices=[*phones, samples.phone("id-off", state="offline")])

    def listed(**query):
        return re.findall(r"Id id-(\w+)", text(owner.pages.get("/devices", query)))

    assert listed() + listed(page=2) == [*map(str, range(30)), "off"]
    assert len(listed()) <= 24
    assert (listed(search="PHONE  -27-"), listed(search="offline sm8650")) == (["27"], ["off"])
    assert "No device matches" in text(owner.pages.get("/devices", {"search": "<b>\0"}))
    device = Device.objects.get(hardware_id="id-27-x")
    back = owner.pages.post(f"/devices/{device.id}/reserve", {"search": "a&b", "page": "2"})
    assert back["Location"].endswith("/devices?search=a%26b&page=2")


def test_a_worker_is_found_by_its_name_its_state_or_one_of_its_devices(owner, stand_in):
    stand_in.advertise(devices=[samples.phone("id-7", name="Phöne")])
    owner.pages.post("/workers", {"name": "spare"})

    def found(search):
        return re.findall(
            r'<section class="card" aria-label="(.+?)"', owner.pages.get("/workers", {"search": search}).text
        )

    assert found("SPARE") == found("offline") == ["spare"]
    assert found("phone id-7") == found("online") == [Device.objects.get(hardware_id="id-7").worker.name]
    assert found("spare phone") == []
