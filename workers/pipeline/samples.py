"""The samples of a job: read from the user's files or generated, and run through the uploaded model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgeweb.core import shapes
from edgeweb.core.deployments import DeployRequest
from edgeweb.core.files import NamedFile
from edgeweb.core.findings import problem
from edgeweb.core.signatures import Signature, TensorSpec
from edgeweb.core.units import plural
from workers.formats.registry import FORMATS
from workers.frameworks.messages import INPUTS, OUTPUTS, Generation, Model, Reference, ReferenceOrder
from workers.host.archives import Bounds
from workers.host.programs import Program
from workers.pipeline.attempt import Attempt, Step
from workers.samples.reading import Read, ReadOrder
from workers.verification.verify import Expected

_READER = Program(
    "workers.samples.reading:read",
    Read,
    None,
    "bad-inputs",
    "The worker could not read the arrays or images.",
    "Write them again with numpy.savez(file, input_name=array).",
)


@dataclass(frozen=True)
class Recorded:
    """Samples, and one model's answers to them."""

    reference: Reference
    inputs: Path
    outputs: Path


@dataclass
class Samples:
    attempt: Attempt
    step: Step
    request: DeployRequest
    notes: list[str] = field(default_factory=list)

    def source(self, files: Sequence[NamedFile], specs: list[TensorSpec]) -> Path | Generation:
        if files:
            return self.read(files, specs)[0]
        return Generation(shapes=shapes.complete(specs), count=self.request.sample_count)

    def read(
        self, files: Sequence[NamedFile], specs: list[TensorSpec], role: str = "input", *, regroup: bool = False
    ) -> tuple[Path, Read]:
        order = ReadOrder(
            files=[(file.name, self.attempt.files.fetch(file)) for file in files],
            specs=specs,
            bounds=Bounds.from_settings(),
            role=role,
            regroup=regroup,
            preprocess=self.request.preprocess,
            zero_if_absent=list(self.request.state.values()) if role == "input" else [],
        )
        folder, read = self.step.run(self.attempt.cache, "samples", _READER, order)
        self.notes += [note for note in read.notes if note not in self.notes]
        return folder / INPUTS, read

    def record(self, model: Model, signature: Signature, inputs: Path | Generation) -> Recorded:
        order = ReferenceOrder(model=model, signature=signature, inputs=inputs, state=self.request.state)
        folder, reference = self.step.run(self.attempt.cache, "reference", FORMATS[model.format].reference, order)
        return Recorded(reference, folder / INPUTS, folder / OUTPUTS)

    def expected(self, reference: Reference) -> Expected | None:
        if not self.request.expected:
            return None
        path, read = self.read(self.request.expected, reference.signature.outputs, "output")
        if read.count != reference.samples:
            cause = f"The inputs hold {plural(reference.samples, 'sample')}, and the expected outputs {read.count:,}."
            raise problem("uneven-samples", "request", cause, "Give one set of outputs for each sample.")
        return Expected(names=read.names, tensors=path)
