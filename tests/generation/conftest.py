import json

import pytest

from tests.support import faults, hub
from tests.support.fixtures import made_by
from tests.support.stack import Stack
from workers.frameworks import toolkits


@pytest.fixture(scope="package")
def tiny():
    """The folder of makers/hub_models.py."""
    return made_by(toolkits.TRANSFORMERS, "hub_models.py")


@pytest.fixture(scope="package")
def chats(tiny):
    """The answer that the tiny Llama has learnt for each question."""
    return json.loads((tiny / "chats.json").read_text())


@pytest.fixture(scope="package")
def stand_in_hub(tiny):
    llama = hub.files_in(tiny / "llama")
    config = {"model_type": "own", "architectures": ["OwnForCausalLM"], "auto_map": {"AutoConfig": "own.Config"}}
    repositories = {
        "tiny/llama": llama | {"training_args.bin": b"", "onnx/model.onnx": b""},
        "gated/llama": llama,
        "tiny/own-code": llama | {"config.json": json.dumps(config).encode(), "own.py": b"raise SystemExit('It ran')"},
        "tiny/exports": {"small.onnx": b"", "large.onnx": b""},
    }
    with hub.serving(repositories) as server:
        yield server


@pytest.fixture(scope="package")
def stack(stand_in_hub, tmp_path_factory):
    """A Stack into which faults can be planted, and which uses the stand-in hub."""
    cache = tmp_path_factory.mktemp("hub")
    env = {"HF_ENDPOINT": stand_in_hub.url, "HF_HOME": str(cache), "HF_TOKEN": "", "NO_PROXY": "127.0.0.1"}
    with Stack(boards=["arm64:linux"], env=faults.ENVIRONMENT | env) as running:
        yield running


@pytest.fixture
def ask(stack, tiny, chats):
    """Deploys the tiny Llama with its questions, and its story as the passage."""

    def deploy(*flags, model="hf:tiny/llama"):
        prompts = [f"--prompt={question}" for question in chats]
        return stack.deploy(model, *prompts, f"--inputs={tiny}/story.txt", "--runs=5", "--warmup=0", *flags)

    return deploy
