"""Code that is named by a string is not followed by the linter or the type checker, so a move can break it unseen."""

import argparse
import ast
import re
from pathlib import Path

import pytest

from edgeweb.cli import arguments
from workers.formats.registry import FORMATS
from workers.formats.routes import CONVERSIONS
from workers.tracing.tracers import TRACERS

ROOT = Path(__file__).parents[1]
DOTTED_NAME = re.compile(r"(edgeweb|workers)(\.\w+)+(:\w+)?")
# Names of files, Celery tasks and a request's attribute, which only look like code.
NOT_CODE = re.compile(r"edgeweb\.(idl|h|team|inspect|prepare|execute|sqlite3)")


def resolves(name):
    """Reads the source, because the sandboxed programs import frameworks that only their toolkits have."""
    module, _, attribute = name.partition(":")
    path = ROOT.joinpath(*module.split("."))
    source = next((each for each in (path.with_suffix(".py"), path / "__init__.py") if each.is_file()), None)
    if source is None:
        return not attribute and "." in module and resolves(":".join(module.rsplit(".", 1)))
    return not attribute or attribute in top_level_names(source)


def top_level_names(source):
    nodes = ast.parse(source.read_text()).body
    assigned = [target for node in nodes if isinstance(node, ast.Assign) for target in node.targets]
    return {getattr(node, "name", None) or getattr(node, "id", None) for node in [*nodes, *assigned]}


def written_names():
    sources = [path for package in ("edgeweb", "workers", "benchmarks") for path in (ROOT / package).rglob("*.py")]
    nodes = [node for path in sources for node in ast.walk(ast.parse(path.read_text()))]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return [text for text in texts if DOTTED_NAME.fullmatch(text) and not NOT_CODE.fullmatch(text)]


def format_programs():
    programs = [program for format in FORMATS.values() for program in (format.inspector, format.reference)]
    programs += [conversion.program for conversion in CONVERSIONS]
    programs += [program for tracer in TRACERS.values() for program in (tracer.exposer, tracer.comparer)]
    return [program.entry for program in programs]


def tvm_programs():
    modules = [name for name in written_names() if re.fullmatch(r"workers\.backends\.tvm\.\w+\.exporter", name)]
    return [f"{module}:export" for module in modules]


def command_handlers():
    (commands,) = (each for each in arguments.build_parser()._actions if isinstance(each, argparse._SubParsersAction))
    return [f"edgeweb.cli.commands.{command.get_default('handler')}" for command in commands.choices.values()]


@pytest.mark.parametrize("names", [written_names, format_programs, tvm_programs, command_handlers])
def test_every_name_of_code_resolves(names):
    found = names()
    assert len(found) >= 5
    assert [name for name in found if not resolves(name)] == []


@pytest.mark.parametrize("name", ["workers.nowhere:run", "workers.tasks:nothing", "edgeweb.settings.NOTHING"])
def test_a_wrong_name_does_not_resolve(name):
    assert not resolves(name)
