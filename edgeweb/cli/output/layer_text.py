"""Formats a trace of a model's layers for the terminal."""

from edgeweb.cli.output.terminal import styled, table
from edgeweb.protocol.layers import Layer, LayerTrace, error_text


def rows(trace: LayerTrace | None) -> list[tuple[str, str]]:
    """Returns the labelled rows that summarize the trace in a job's description."""
    if trace is None:
        return []
    return [("Layers", trace.summary), ("", trace.loss_summary), *(("", note) for note in trace.notes)]


def listing(trace: LayerTrace) -> str:
    headings = ["#", "LAYER", "TYPE"]
    headings += ["TARGET ADDS", "TARGET SO FAR"] if trace.samples else []
    headings += ["PRECISION HARMS", "PRECISION SO FAR"] if trace.has_precision else []
    return table([_row(layer, trace) for layer in trace.layers], [*headings, ""])


def _row(layer: Layer, trace: LayerTrace) -> list[str]:
    target, precision = layer.target, layer.precision
    errors: list[float | None] = []
    if trace.samples:
        errors += [target.added, target.accumulated] if target else [None, None]
    if trace.has_precision:
        errors += [precision.harm, precision.accumulated] if precision else [None, None]
    marks = [styled("departs", "red")] if target and target.departs else []
    marks += [styled(f"worst {trace.worst.index(layer.name) + 1}", "yellow")] if layer.name in trace.worst else []
    return [str(layer.position), layer.name, layer.type, *map(error_text, errors), ", ".join(marks)]
