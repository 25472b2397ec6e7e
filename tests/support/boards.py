"""Inspects and kills a worker's virtual boards from outside. `home` is the folder that its Inventory was given."""

import contextlib
import socket
from pathlib import Path

import psutil

from tests.support.waiting import alive, wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def private_adb_environment():
    """Gives a worker an adb server of its own, which looks at no USB device, emulator port or network."""
    return {"ANDROID_ADB_SERVER_PORT": str(free_port()), "ADB_USB": "0", "ADB_EMU": "0", "ADB_MDNS": "0"}


def data_folder(home, hardware_id):
    """What the board sees as /data."""
    folder = Path(home).resolve() / "boards" / hardware_id / "data"
    assert folder.is_dir(), f"{home} has no board {hardware_id}"
    return folder


def work_folder(home, hardware_id):
    """Holds team-*/store, team-*/incoming and team-*/runs."""
    return data_folder(home, hardware_id) / "local/tmp/edgeweb"


def board_processes(home, hardware_id):
    """The board's sandbox and everything that runs in it."""
    data = str(data_folder(home, hardware_id))
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name() == "bwrap" and data in process.cmdline():
                found |= {process, *process.children(recursive=True)}
    return found


def add_node(home, hardware_id, name):
    """Puts an empty file of that name in the running board's /dev."""
    [adbd, *_] = (each for each in board_processes(home, hardware_id) if _name(each) == "adbd")
    Path(f"/proc/{adbd.pid}/root/dev/{name}").touch()


def kill_board(home, hardware_id):
    """Kills every process of the board. Its worker starts it again, under the same id and with the same /data."""
    processes = board_processes(home, hardware_id)
    assert processes, f"{hardware_id} is not running"
    # The oldest go first, so that no run lives to report the death of its own program.
    for process in sorted(processes, key=lambda process: (_name(process) not in ("bwrap", "adbd"), process.pid)):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not alive(processes))


def _name(process):
    """Returns "" for a process that has ended meanwhile, as the board's short commands do."""
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return ""
