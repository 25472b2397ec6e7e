"""Jobs over three workers and six virtual boards, with random kills: `.venv/bin/python -m benchmarks.soak [JOBS]`."""

import collections
import contextlib
import os
import random
import signal
import sys
import time

from edgeweb.sdk.client import Unreachable
from tests.support import models
from tests.support.lab import Lab, flaws_of, overlaps

_QUEUED_AT_ONCE = 12
_SECONDS_BETWEEN_KILLS = 20
_STUCK_AFTER_SECONDS = 180


def _kill_something(lab: Lab, chance: random.Random) -> str:
    victim, host = chance.choice(["worker", "server", "Redis", "adbd"]), chance.choice(lab.hosts)
    if victim == "worker":
        host.kill()
        host.start()
    elif victim == "adbd":
        host.kill_adbd(chance.choice(host.board_ids))
    else:
        os.kill(lab.server_pid if victim == "server" else lab.redis_pid, signal.SIGKILL)
    return victim


def main(count: int = 500) -> int:
    chance, kills, accepted = random.Random(0), collections.Counter(), []
    with Lab(*[["arm64:linux", "SM8650:linux"]] * 3, lease_seconds=20) as lab:
        request = lab.deploy(models.small_cnn(lab.folder / "cnn.onnx"), "--soc=arm64", "--runs=2")["request"]
        started = progressed = time.monotonic()
        kill_at, ended = started, 0
        while (waiting := len(lab.unfinished())) or len(accepted) < count:
            if len(accepted) - waiting > ended:
                ended, progressed = len(accepted) - waiting, time.monotonic()
            if time.monotonic() > progressed + _STUCK_AFTER_SECONDS:
                break
            if len(accepted) < count and waiting < _QUEUED_AT_ONCE:
                with contextlib.suppress(Unreachable):
                    accepted.append(lab.client.post("/jobs", request)["id"])
            if time.monotonic() > kill_at:
                kills[_kill_something(lab, chance)] += 1
                kill_at = time.monotonic() + chance.uniform(0.5, 1.5) * _SECONDS_BETWEEN_KILLS
            time.sleep(0.2)
        statuses = dict(lab.sql("SELECT id, status FROM jobs_job WHERE finished_at IS NOT NULL"))
        stuck = [*lab.unfinished(), *lab.locked_devices(), *lab.orphans()]
        logs = {job_id: lab.log_of(job_id) for job_id in statuses}
        lost = [job_id for job_id in accepted if statuses.get(job_id) != "succeeded" and job_id not in stuck]
        flawed = {job_id: flaws for job_id, log in logs.items() if (flaws := flaws_of(log, statuses[job_id]))}
        doubled = [*flawed.items(), *overlaps(logs)]
    retries = sum(log.count("will be tried again") for log in logs.values())
    print(f"{len(accepted)} jobs in {time.monotonic() - started:.0f} s, {retries} retries; kills: {dict(kills)}")
    print(f"Lost {len(lost)}, doubled {len(doubled)}, stuck {len(stuck)}")
    for problem in (*(logs.get(job_id, job_id) for job_id in lost), *doubled, *stuck):
        print(problem)
    return int(bool(lost or doubled or stuck))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
