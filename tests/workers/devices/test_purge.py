import uuid
from pathlib import Path

import pytest

from workers.devices import purge
from workers.devices.workspace import Workspace
from workers.host.context import Context

HASH = "a" * 64


@pytest.mark.parametrize("name", ["host", "linux", "android", "ssh"])
def test_only_what_is_kept_stays_and_an_unknown_team_is_left_alone(rig, payload, name):
    team, device = uuid.uuid4().hex, rig[name]
    staying, leaving = payload("staying", b"staying"), payload("leaving", b"leaving")
    # As a run whose worker died, it leaves its folder behind.
    Workspace(device, team, Context()).__enter__().install([staying, leaving])
    folder = rig.on_this_machine(name, f"{device.link.folder}/team-{team}")
    before = set(folder.glob("*/*"))
    purge.over_link(device.link, {uuid.uuid4().hex: set()}, Context())
    assert (set(folder.glob("*/*")), len(before)) == (before, 3)
    purge.over_link(device.link, {team: {staying.sha256}}, Context())
    assert [path.name for path in folder.glob("*/*")] == [staying.sha256]


def test_a_folder_on_the_workers_disk_is_purged_without_following_links(tmp_path):
    plain, linked = uuid.uuid4().hex, uuid.uuid4().hex
    for store in (tmp_path / f"work/team-{plain}/store", tmp_path / "elsewhere/store"):
        store.mkdir(parents=True)
        (store / HASH).touch()
    (tmp_path / f"work/team-{linked}").symlink_to(tmp_path / "elsewhere")
    purge.on_disk(tmp_path / "work", {plain: set(), linked: set()})
    assert [path.relative_to(tmp_path) for path in tmp_path.rglob(HASH)] == [Path("elsewhere/store", HASH)]
