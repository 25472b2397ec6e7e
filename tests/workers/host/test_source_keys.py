"""A cache key covers the source that its step runs, and no other. Each test edits a copy of the tree."""

import ast
import functools
import shutil

import pytest

from tests.support.stack import ROOT, Stack
from workers.backends.executorch import wheels
from workers.backends.runtime import CEngine
from workers.backends.tvm import runtimes
from workers.cache import source_tree, sources
from workers.cache.source_tree import PACKAGES, SourceTree, is_exempt_from_keys
from workers.sandbox.programs import Program

RULE = "edgeweb/diagnosis/families/general.toml"
EXPORTER = "workers/backends/onnxruntime/cpu/exporter.py"
# No step runs any of these.
UNRELATED = (RULE, "edgeweb/diagnosis/rules.py", "edgeweb/jobs/models.py", "workers/attempts/attempt.py")


@pytest.fixture
def copy(tmp_path):
    for package in PACKAGES:
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def edit(file):
    file.write_text(file.read_text() + "\n")


def one(pattern):
    """So that the tests name a file without saying how its folder is laid out."""
    return str(min(ROOT.glob(pattern)).relative_to(ROOT))


@pytest.fixture
def changes(copy, monkeypatch):
    """Gives those of some files whose edit changes a key."""

    def changing(key, files):
        def fresh():
            monkeypatch.setattr(source_tree, "TREE", SourceTree(copy))
            return key()

        found = []
        for file in files:
            before = fresh()
            edit(copy / file)
            found += [file] if fresh() != before else []
        return found

    return changing


@pytest.mark.parametrize(
    ("entry", "used", "unused"),
    [
        (
            "workers.backends.onnxruntime.cpu.exporter:export",
            [
                EXPORTER,
                "workers/frameworks/onnx/graphs.py",
                "edgeweb/common/findings.py",
                "workers/sandbox/bootstrap.py",
            ],
            [
                "workers/backends/litert/exporter.py",
                "workers/backends/onnxruntime/engine.c",
                "edgeweb/common/config.py",
            ],
        ),
        (
            "workers.backends.tvm.hexagon.exporter:export",
            ["workers/backends/tvm/hexagon/launcher/sequence.c", "workers/backends/tvm/hexagon/launcher/sequence.h"],
            [EXPORTER, "workers/backends/tvm/opencl/plugin/kernels.cpp"],
        ),
    ],
)
def test_a_programs_key_covers_its_imports_and_their_data(changes, entry, used, unused):
    program = Program(entry, None, None, "", "", "")
    assert changes(lambda: program.key, [*used, *unused, *UNRELATED]) == used


@pytest.mark.parametrize(
    ("engine", "used"),
    [
        (CEngine(ROOT / "workers/backends/litert"), ["litert/engine.c", "litert/api.h", "python_symbols.py"]),
        (wheels._Linked(None, [], False), ["executorch/engine/engine.cpp", "executorch/wheels.py"]),
        (
            runtimes._Machine("x86_64", [], runtimes.Plugin(ROOT / "workers/backends/tvm/vulkan/plugin", None)),
            ["tvm/engine/pool.h", "tvm/vulkan/plugin/batch.cpp", "tvm/runtimes.py"],
        ),
    ],
)
def test_a_runners_key_covers_the_engine_that_it_holds(changes, engine, used):
    used = [f"workers/backends/{file}" for file in used] + [one("workers/runner/**/*.c"), "workers/toolchains/base.py"]
    unused = [EXPORTER, "workers/backends/onnxruntime/engine.c", *UNRELATED]
    for make in (lambda folder: engine.build(folder), engine.build, functools.partial(engine.build, context=None)):
        assert changes(functools.partial(sources.of_step, make, None), [*used, *unused]) == used


@pytest.mark.parametrize(
    ("text", "reached"),
    [
        ("def late():\n    import workers.other.used as name", "used.py"),
        ("from workers.other import (\n    unknown,  # (a remark)\n    used,\n)", "used.py"),
        ("from ..other.used import name", "used.py"),
        ("ENTRY = 'workers.other.used:run'", "used.py"),
        ("SCRIPT = Path(other.__file__).with_name('used.py')", "used.py"),
        ("SOURCES = Path(__file__).parents[1] / 'other/native'", "native/main.c"),
    ],
)
def test_each_way_of_using_a_file_is_followed(tmp_path, text, reached):
    files = {"one/start.py": text, "other/used.py": "", "other/unused.py": "", "other/native/main.c": ""}
    for name, content in files.items():
        (tmp_path / "workers" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "workers" / name).write_text(content)
    assert SourceTree(tmp_path).reached_from(["workers.one.start"]) == {
        "workers/one/start.py",
        f"workers/other/{reached}",
    }


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def test_the_patterns_find_every_import_that_a_parser_finds():
    files = {module_of(path): path for package in PACKAGES for path in (ROOT / package).rglob("*.py")}
    for module, path in files.items():
        if module in PACKAGES or is_exempt_from_keys(module) or "migrations" in path.parts:
            continue
        imported = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        ours = [name for name in imported & files.keys() if name not in PACKAGES and not is_exempt_from_keys(name)]
        assert {str(files[name].relative_to(ROOT)) for name in ours} <= source_tree.TREE.reached_from([module]), module


def test_every_data_file_of_the_worker_is_reached_by_some_module():
    files = [path for path in (ROOT / "workers").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    reached = source_tree.TREE.reached_from(module_of(path) for path in files if path.suffix == ".py")
    assert [path for path in files if path.suffix != ".py" and str(path.relative_to(ROOT)) not in reached] == []


@pytest.mark.large
def test_a_restarted_worker_makes_again_only_what_an_edit_affects(copy, cnn):
    for folder in ("templates", "static"):
        (copy / folder).symlink_to(ROOT / folder)

    def entries():
        kinds = [*stack.home.glob("worker/teams/*/*"), *stack.home.glob("worker/shared/*")]
        return {entry for kind in kinds for entry in kind.glob("*.hashes")}

    def made_after(*edited):
        before = entries()
        for file in edited:
            edit(copy / file)
        stack.start()
        assert stack.deploy(cnn, "--runs=1")["result"]["verdict"] == "pass"
        stack.stop()
        return {entry.parent.name for entry in entries() - before}

    stack = Stack(env={"PYTHONPATH": str(copy)})
    try:
        assert made_after() >= {"upload", "reference", "export", "runner", "bundle"}
        assert (
            made_after(*UNRELATED, "workers/backends/litert/exporter.py", "workers/backends/litert/engine.c") == set()
        )
        assert made_after("workers/bundle/archive.py") == {"bundle"}
        assert made_after(EXPORTER, "workers/backends/onnxruntime/engine.c") == {"export", "runner", "bundle"}
    finally:
        stack.close()


@pytest.mark.parametrize("folder", ["onnxruntime/cpu", "litert", "executorch/xnnpack", "tvm/cpu"])
def test_rewording_an_option_a_gate_or_a_metric_discards_no_export_or_reference(changes, folder):
    entries = [f"workers.backends.{folder.replace('/', '.')}.exporter:export", "workers.samples.reference:any"]
    programs = [Program(entry, None, None, "", "", "") for entry in entries]
    reworded = [f"edgeweb/protocol/{name}.py" for name in ("deployments", "gates", "metrics")]
    assert changes(lambda: [program.key for program in programs], reworded) == []
