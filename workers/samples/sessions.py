"""A model that is open in its own framework, and the state that it hides between runs."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from workers.exchange import tensors
from workers.exchange.messages import CarriedState
from workers.exchange.tensors import Array, Sample


class Session(Protocol):
    runtime: str
    has_hidden_state: bool  # It may show only after a run.

    def run(self, inputs: Sample) -> dict[str, Array]:
        """The outputs in the model's order. Hidden state is kept for the next run."""

    def reset(self) -> None:
        """Gives hidden state the values that it was saved with."""


class StateReader(Protocol):
    def read_state(self, names: Sequence[str]) -> Sample:
        """The present values of those variables."""


class StateFeedbackSession:
    """Runs a converted model as an app must: the state that it returns goes into the next run."""

    has_hidden_state = True

    def __init__(self, session: Session, state: CarriedState) -> None:
        self.runtime, self._session = session.runtime, session
        self._names = [tensor.variable for tensor in state.tensors]
        self._values = self._initial = tensors.read(state.initial, len(state.tensors))[0]

    def run(self, inputs: Sample) -> dict[str, Array]:
        outputs = list(self._session.run([*inputs, *map(np.array, self._values)]).items())
        own = len(outputs) - len(self._values)
        self._values = [array for _, array in outputs[own:]]
        return dict(outputs[:own])

    def reset(self) -> None:
        self._values = self._initial

    def read_state(self, names: Sequence[str]) -> Sample:
        return [self._values[self._names.index(name)] for name in names]
