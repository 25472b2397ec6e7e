"""One run on one device: clear it, push what it lacks, run, pull and tidy up."""

import contextlib
import math
import re
import shlex
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from edgeweb.common.files import is_inside
from edgeweb.common.findings import Problem, problem
from edgeweb.common.units import format_size, plural
from workers.devices import description, identity, scripts, store
from workers.devices.base import Device, Launch, LinkLost, Payload, TransferRefused, device_lost
from workers.host.context import Context, Stopped
from workers.host.output import Finished

_SCRIPT_SECONDS = 300
_SLOWEST_HASH_BYTES_PER_SECOND = 1_000_000
_TIDY_SECONDS = 10
_LOG_SECONDS = 30
_SPARE_BYTES = 200_000_000  # For the run's outputs, and for the device's own needs.
_MARK_VARIABLE = "EDGEWEB_RUN"
_HASH_LINE = re.compile(r"^([0-9a-f]{64}) [ *](\1)$", re.MULTILINE)


class Workspace:
    """A job's folder on a device. Hold the device's lease before entering, since entering kills what runs there."""

    def __init__(self, device: Device, team: str, context: Context) -> None:
        self._link = device.link
        self._device_id = device.report.hardware_id
        self._context = context
        self._team_folder = f"{self._link.folder}/team-{uuid.UUID(team).hex}"
        self._store = f"{self._team_folder}/store"
        self._incoming = f"{self._team_folder}/incoming/{uuid.uuid4().hex[:12]}"
        self.folder = f"{self._team_folder}/runs/{uuid.uuid4().hex[:12]}"
        # Two workers on one machine have a work folder each, and must leave each other's runs alone.
        self._mark = identity.fingerprint(self._link.folder, length=16)
        self._kill_runs = scripts.kill_marked(f"{_MARK_VARIABLE}={self._mark}")
        self._in_store: dict[str, bool] = {}
        self._installed: set[str] = set()
        self._evictions = 0
        self._lost = False
        self._changing_store = threading.Lock()

    def __enter__(self) -> Self:
        with self._doing("preparing its work folder"):
            self._script(self._kill_runs + scripts.take_over(self._link.folder, self._team_folder, self.folder))
        return self

    def __exit__(self, *exception: object) -> None:
        self._tidy(scripts.remove(self.folder, self._incoming))

    def missing(self, payloads: Iterable[Payload]) -> list[Payload]:
        """Returns the payloads that `install` would push. Those with the same content count once."""
        distinct: dict[str, Payload] = {}
        for payload in payloads:
            distinct.setdefault(payload.sha256, payload)
        if unknown := [payload for payload in distinct.values() if payload.sha256 not in self._in_store]:
            script = scripts.hashes(self._store, (payload.sha256 for payload in unknown))
            with self._doing("checking which files it has"):
                reply = self._link.shell(script, self._context, _seconds_to_hash(unknown))
            intact = {line[1] for line in _HASH_LINE.finditer(reply.text)}
            self._in_store |= {payload.sha256: payload.sha256 in intact for payload in unknown}
        return [payload for payload in distinct.values() if not self._in_store[payload.sha256]]

    def ask(self, script: str) -> str:
        with self._doing("answering questions about its system"):
            return self._link.shell(script, self._context, _SCRIPT_SECONDS).text

    def free_bytes(self) -> int | None:
        with self._doing("measuring its free space"):
            return description.free_bytes(self._link, self._context)

    def make_room(self, payloads: Iterable[Payload]) -> int | None:
        """Drops earlier jobs' files until these fit on the disk and in the store. Returns the free bytes then."""
        payloads = list(payloads)
        free, needed = self.free_bytes(), sum(payload.size for payload in self.missing(payloads))
        if not needed and (free is None or free >= _SPARE_BYTES):
            return free
        with self._doing("listing its files"):
            stored = store.by_last_use(
                self._link.shell(scripts.list_store(self._store), self._context, _SCRIPT_SECONDS).text
            )
        over_limit = sum(stored.values()) + needed - store.limit()
        short = 0 if free is None else needed + _SPARE_BYTES - free
        keep = {payload.sha256 for payload in payloads} | self._installed
        if not (leaving := store.to_evict(stored, max(over_limit, short), keep)):
            return free
        why = f"has only {format_size(free or 0)} free" if short > 0 else f"keeps up to {format_size(store.limit())}"
        files = f"{plural(len(leaving), 'file')} ({format_size(sum(stored[name] for name in leaving))})"
        self._context.log(f"The device {why}, so edgeweb removes {files} of earlier jobs")
        with self._doing("making room"):
            self._script(scripts.evict(self._store, leaving))
        self._in_store |= dict.fromkeys(leaving, False)
        self._evictions += 1
        return self.free_bytes()

    def make_room_and_ask(self, payloads: Iterable[Payload], script: str) -> tuple[int | None, str]:
        """Does both at once, since the device takes a while to hash its files."""
        evictions = self._evictions
        with ThreadPoolExecutor(1, "ask") as beside:
            early = beside.submit(self.ask, script)
            free = self.make_room(payloads)
        answers = early.result()
        # A disk that was full may have changed the answers.
        return free, answers if self._evictions == evictions else self.ask(script)

    def install(self, payloads: Iterable[Payload]) -> int:
        """Pushes the payloads that the device lacks, and links all into the run folder. Returns the bytes pushed."""
        payloads = list(payloads)
        for payload in payloads:
            _require_inside(payload.path)
        with self._changing_store:
            missing = self.missing(payloads)
            if skipped := [payload for payload in payloads if self._in_store[payload.sha256]]:
                size = format_size(sum(payload.size for payload in skipped))
                self._context.log(f"Skipped {plural(len(skipped), 'file')} ({size}) that the device already has")
            pushed = self._push_all(missing, payloads)
            with self._doing("laying out the run's files"):
                noting = scripts.note_use(self._store, (payload.sha256 for payload in payloads))
                self._script(noting + scripts.lay_out(self._store, self.folder, payloads))
            self._installed |= {payload.sha256 for payload in payloads}
        return pushed

    def push_ahead(self, payload: Payload) -> int:
        """Pushes a file that a later `install` needs. Another thread may call this during a run that is not timed."""
        with self._changing_store:
            return self._push_all(self.missing([payload]), [payload])

    def discard(self, hashes: Collection[str]) -> None:
        """Removes files that no later job will want, even after a cancel."""
        with self._changing_store:
            self._tidy(scripts.evict(self._store, hashes))
            self._installed -= set(hashes)
            self._in_store |= dict.fromkeys(hashes, False)

    def run(
        self,
        command: list[str],
        env: dict[str, str],
        timeout: float,
        shown: Sequence[Path] = (),
        on_line: Callable[[str], None] = lambda line: None,
        for_each: Sequence[Sequence[str]] = (),
    ) -> Finished:
        """Runs a pushed program. `shown` are the worker's folders that a simulator needs to read.

        With `for_each`, which a virtual board cannot do, it runs once with each of those further arguments, until it
        fails. That is quicker than as many calls.
        """

        def log(line: str) -> None:
            on_line(line)
            self._context.log(line)

        program, *arguments = command
        once = [f"./{program}", *arguments]
        launch = Launch(
            command=["sh", "-c", " && ".join(shlex.join([*once, *own]) for own in for_each)] if for_each else once,
            env={**env, _MARK_VARIABLE: self._mark},
            folder=self.folder,
            reads=[*(f"{self._store}/{sha256}" for sha256 in sorted(self._installed)), *map(str, shown)],
            timeout=timeout,
        )
        try:
            with self._doing(f"running {program}"):
                return self._link.run(launch, Context(log, self._context.stop))
        finally:
            self._tidy(self._kill_runs)

    def pull(self, name: str, destination: Path) -> bool:
        _require_inside(name)
        partial = destination.with_name(f"{destination.name}.partial")
        destination.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self._doing(f"fetching {name}"):
                if found := self._link.pull(f"{self.folder}/out/{name}", partial, self._context):
                    partial.replace(destination)
        finally:
            partial.unlink(missing_ok=True)
        return found

    def system_log(self, pattern: str, seconds: float) -> list[str]:
        """Returns the system log's matching lines of the last `seconds`. A device that has just crashed gives none."""
        try:
            reply = self._link.shell(scripts.system_log(pattern, math.ceil(seconds) + 1), self._context, _LOG_SECONDS)
        except LinkLost:
            return []
        return reply.text.splitlines()

    def _push_all(self, missing: Sequence[Payload], needed: Sequence[Payload]) -> int:
        if missing:
            self.make_room(needed)
        for payload in missing:
            self._push(payload)
        return sum(payload.size for payload in missing)

    def _push(self, payload: Payload) -> None:
        started = time.monotonic()
        with self._doing(f"pushing {payload.path}"):
            self._link.push(payload.source, self._incoming, self._context)
            script = scripts.accept(self._incoming, f"{self._store}/{payload.sha256}", payload.sha256)
            found = self._script(script, _seconds_to_hash([payload]))
        if payload.sha256 not in found:
            raise problem(
                "push-corrupted",
                "device",
                f"{payload.path} arrived on {self._device_id} with the wrong content.",
                "Run the job again. If it happens again, try another cable or port, and check the device's storage.",
                [f"expected {payload.sha256}", f"found {found[:64]}"],
                transient=True,
            )
        self._in_store[payload.sha256] = True
        speed = format_size(payload.size / (time.monotonic() - started))
        self._context.log(f"Pushed {payload.path} ({format_size(payload.size)}, {speed}/s)")

    def _script(self, script: str, timeout: float = _SCRIPT_SECONDS) -> str:
        reply = self._link.shell(script, self._context, timeout)
        if reply.status != 0:
            raise TransferRefused(reply.text.strip() or f"the command ended with status {reply.status}")
        return reply.text

    @contextlib.contextmanager
    def _doing(self, activity: str) -> Iterator[None]:
        try:
            yield
        except LinkLost as loss:
            self._lost = True
            raise device_lost(f"The device {self._device_id} was lost while {activity}.", str(loss)) from loss
        except TransferRefused as refusal:
            raise self._refused(activity, str(refusal)) from refusal

    def _refused(self, activity: str, reason: str) -> Problem:
        folder = self._link.folder
        if "No space left" in reason or "quota exceeded" in reason:
            kind, cause = "device-full", "ran out of space"
            fix = f"Free some space on the device. Deleting {folder} is safe while no job runs there."
        elif "Read-only" in reason:
            kind, cause = "device-read-only", "had a read-only file system"
            fix = f"Restart the device, or mount the file system of {folder} writable."
        else:
            kind, cause = "device-refused", "refused a file operation"
            fix = f"Check the owner and permissions of {folder} on the device, or delete it."
        cause = f"The device {self._device_id} {cause} while {activity}."
        return problem(kind, "device", cause, fix, reason.splitlines()[-8:])

    def _tidy(self, script: str) -> None:
        """Runs a clean-up script, even after a cancel, with a short time limit. The next job removes what is left."""
        if self._lost:
            return
        context = Context()
        timer = threading.Timer(_TIDY_SECONDS, context.stop.set)
        timer.start()
        try:
            self._link.shell(script, context, _SCRIPT_SECONDS)
        except (LinkLost, Stopped):
            self._lost = True
        finally:
            timer.cancel()


def _seconds_to_hash(payloads: Iterable[Payload]) -> float:
    return _SCRIPT_SECONDS + sum(payload.size for payload in payloads) / _SLOWEST_HASH_BYTES_PER_SECOND


def _require_inside(path: str) -> None:
    if not is_inside(path):
        raise ValueError(f"{path!r} is not a path inside the run folder")
