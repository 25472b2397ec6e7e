"""A sandboxed program that runs a TFLite model in LiteRT."""

from workers.exchange.messages import Reference, ReferenceRequest
from workers.frameworks.litert.sessions import Session
from workers.samples import reference


def run(request: ReferenceRequest) -> Reference:
    return reference.run(Session(request.model.path, request.model.method), request)
