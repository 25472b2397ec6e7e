"""A sandboxed program that runs a TFLite model in LiteRT."""

from workers.frameworks.litert.sessions import Session
from workers.frameworks.messages import Reference, ReferenceOrder
from workers.samples import reference


def run(order: ReferenceOrder) -> Reference:
    return reference.run(Session(order.model.path, order.model.method), order)
