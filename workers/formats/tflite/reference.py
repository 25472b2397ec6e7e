"""A sandboxed program that runs a TFLite model in LiteRT."""

from workers.exchange.messages import Reference, ReferenceRequest
from workers.frameworks.litert.sessions import Session
from workers.samples import reference


def run(order: ReferenceRequest) -> Reference:
    return reference.run(Session(order.model.path, order.model.method), order)
