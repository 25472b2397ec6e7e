"""Asks a device, in one round trip, about all that one bundle needs of it."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from workers.devices import description
from workers.preflight.contents import Bundle

# The names under which our plug-ins and TVM's own backends look for a driver.
DRIVERS = {
    "OpenCL": ("libOpenCL.so.1", "libOpenCL.so", "libGLES_mali.so"),
    "Vulkan": ("libvulkan.so.1", "libvulkan.so"),
}
Presence = Literal["found", "missing", "unknown"]


@dataclass(frozen=True)
class Survey:
    facts: description.Facts

    def words(self, name: str) -> list[str]:
        return self.facts.get(name, "").split()

    def number(self, name: str) -> int | None:
        found = re.search("[0-9]{1,15}", self.facts.get(name, ""))
        return int(found[0]) if found else None

    @property
    def is_whole(self) -> bool:
        """Whether the device finished its answer. If not, what it did not mention may still be there."""
        return "finished" in self.facts

    def presence(self, *names: str) -> Presence:
        """Says whether the device has any one of these files."""
        if set(names) & set(self.words("found")):
            return "found"
        is_askable = not any(re.search(r"\s", name) for name in names)
        return "missing" if self.is_whole and is_askable and not set(names) & set(self.words("hidden")) else "unknown"

    @property
    def page_bytes(self) -> int | None:
        return self.number("page_size") or (self.number("page_kb") or 0) * 1024 or None


def script(bundle: Bundle, folder: str) -> str:
    calls = [shlex.join(call) for call in (*_calls(bundle), ["try_folder", folder], ["echo", "finished=yes"])]
    return "\n".join([Path(__file__).with_name("survey.sh").read_text(), *calls])


def read(answer: str) -> Survey:
    return Survey(description.parse(answer))


def _calls(bundle: Bundle) -> Iterator[list[str]]:
    needs = bundle.needs
    more = _absolute([folder for facts in bundle.for_the_cpu.values() for folder in facts.search_path])
    for name in (*bundle.from_the_device, *(DRIVERS[needs.gpu.api] if needs.gpu else ())):
        yield ["look_for_library", name, *more, *([""] if "/" in name else [])]
    if bundle.program and bundle.program.interpreter:
        yield ["look_for", bundle.program.interpreter, ""]
    if needs.dsp and needs.dsp.skel:
        yield ["list_fastrpc"]
        yield from (["look_for_library", name] for name in filter(None, [needs.dsp.stub]))
        skel = bundle.natives.get(bundle.named(needs.dsp.skel) or "")
        for name in (needs.dsp.skel, *(skel.libraries if skel else ())):
            yield ["look_for", name, *_absolute(bundle.dsp_folders)]
    if needs.gpu and needs.gpu.features:
        yield [f"ask_{needs.gpu.api.lower()}"]


def _absolute(folders: Collection[str]) -> list[str]:
    return sorted({folder for folder in folders if folder.startswith("/")})
