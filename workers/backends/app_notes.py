"""Defines the notes that tell app developers how to load a compiled model. The bundle's README shows them."""

import json
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from edgeweb.common.systems import OperatingSystem
from edgeweb.modelfiles.signatures import Signature
from workers.backends.runtime import Runtime

Language = Literal["kotlin", "python", "cpp", "c"]


@dataclass(frozen=True, kw_only=True)
class BundledJob:
    """The model, settings and runtime of the job that an app note describes."""

    system: OperatingSystem  # Of the device that the job was for, even where a simulator stood in.
    model: str  # Its main file, by its path in the bundle.
    model_files: Sequence[str]
    signature: Signature
    threads: int
    settings: Sequence[tuple[str, str]]  # The exporter's and the runtime's lines of the runner's manifest.
    runtime: Runtime

    @property
    def model_name(self) -> str:
        return posixpath.basename(self.model)

    @property
    def inputs(self) -> list[str]:
        return [spec.name for spec in self.signature.inputs]

    @property
    def outputs(self) -> list[str]:
        return [spec.name for spec in self.signature.outputs]

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.settings if name == key]


@dataclass(frozen=True, kw_only=True)
class AppNote:
    """Tells how a Linux app loads the model.

    Python code runs in the bundle's folder, and turns the list `inputs` into the list `outputs`.
    """

    packages: Sequence[str] = ()  # For pip or, on Android, Gradle. Empty where none is published.
    language: Language
    code: Sequence[str]
    remarks: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class AndroidNote(AppNote):
    jni_libraries: Mapping[str, str] = field(default_factory=dict)  # Those that no package brings, and their origin.
    vendor_libraries: Sequence[str] = ()  # The phone's own, which an app may open only if it declares them.
    extracted: bool = False  # Whether its libraries must be files on the disk, and not stay inside the APK.
    model_is_asset: bool = True


def literal(text: str, language: Language) -> str:
    """Returns `text` as a string literal of that language. A model's names may contain any character."""
    written = json.dumps(text, ensure_ascii=False)
    return written.replace("$", r"\$") if language == "kotlin" else written


def literals(texts: Iterable[str], language: Language) -> str:
    return ", ".join(literal(text, language) for text in texts)


def other_build(framework: str, used: str, published: str) -> list[str]:
    """Returns a remark if the job's runtime was not the published release that the note names."""
    if used == published:
        return []
    return [
        f"The job's {framework} was not the published {published}, but {used}. To ship what was measured, use that "
        "build instead."
    ]
