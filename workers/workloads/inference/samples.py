"""The samples of a job: read from the user's files or generated, and run through the uploaded model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgeweb.common.files import NamedFile
from edgeweb.common.findings import problem
from edgeweb.common.units import plural
from edgeweb.modelfiles import shapes
from edgeweb.modelfiles.signatures import Signature, TensorSpec
from edgeweb.protocol.deployments import DeployRequest
from workers.attempts.attempt import JobAttempt, Step
from workers.exchange.messages import INPUTS, OUTPUTS, GeneratedInputs, Model, Reference, ReferenceRequest, Steps
from workers.formats.registry import FORMATS
from workers.samples.reading import Read, ReadRequest
from workers.sandbox.limits import archive_bounds
from workers.sandbox.programs import Program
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
    original_outputs: Path | None = None  # The upload's, where `outputs` are the quantized model's.


@dataclass
class Samples:
    attempt: JobAttempt
    step: Step
    request: DeployRequest
    notes: list[str] = field(default_factory=list)
    image_inputs: dict[str, TensorSpec] = field(default_factory=dict)  # As they were when images were read for them.
    _recorded: dict[Path, Reference] = field(default_factory=dict)  # By the inputs that each run wrote.

    def source(self, files: Sequence[NamedFile], specs: list[TensorSpec]) -> Path | GeneratedInputs:
        if files:
            return self.read(files, specs)[0]
        return GeneratedInputs(shapes=shapes.complete(specs), count=self.request.sample_count)

    def read(
        self, files: Sequence[NamedFile], specs: list[TensorSpec], role: str = "input", *, regroup: bool = False
    ) -> tuple[Path, Read]:
        request = ReadRequest(
            files=[(file.name, self.attempt.files.fetch(file)) for file in files],
            specs=specs,
            bounds=archive_bounds(),
            role=role,
            regroup=regroup,
            preprocess=self.request.preprocess,
            zero_if_absent=list(self.request.state.values()) if role == "input" else [],
        )
        folder, read = self.step.run(self.attempt.cache, "samples", _READER, request)
        self.notes += [note for note in read.notes if note not in self.notes]
        for spec in specs if role == "input" else ():
            if any(f" for the input {spec.name!r}: " in note for note in read.notes):
                self.image_inputs.setdefault(spec.name, spec)
        return folder / INPUTS, read

    def record(
        self, model: Model, signature: Signature, inputs: Path | GeneratedInputs, shown_state: Sequence[str] = ()
    ) -> Recorded:
        """Runs `model` on the inputs in its own framework, and records its outputs.

        A model with hidden state gets steps added, unless the inputs are an earlier run's and so have them.
        """
        earlier = self._recorded.get(inputs) if isinstance(inputs, Path) else None
        request = ReferenceRequest(
            model=model,
            signature=signature,
            inputs=inputs,
            state=self.request.state,
            sequence=self.request.sequence,
            recorded=(earlier.samples, earlier.added_steps) if earlier else None,
            shown_state=list(shown_state),
        )
        folder, reference = self.step.run(self.attempt.cache, "reference", FORMATS[model.format].reference, request)
        self._recorded[folder / INPUTS] = reference
        return Recorded(reference, folder / INPUTS, folder / OUTPUTS)

    def steps_in(self, inputs: Path) -> Steps | None:
        """Returns which of the samples are consecutive steps, or None for inputs that no reference run wrote."""
        return self._recorded[inputs].steps if inputs in self._recorded else None

    def expected(self, reference: Reference) -> Expected | None:
        if not self.request.expected:
            return None
        path, read = self.read(self.request.expected, reference.signature.outputs, "output")
        if read.count != (count := reference.samples - reference.added_steps):
            cause = f"The inputs hold {plural(count, 'sample')}, and the expected outputs {read.count:,}."
            raise problem("uneven-samples", "request", cause, "Give one set of outputs for each sample.")
        return Expected(names=read.names, tensors=path)
