"""A tiny Llama, which has learnt two answers and a story by heart, from its name to the device."""

import json
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from tests.deployments.support import artifact, failure_of, passed, refused, stage, unverified
from tests.support import faults
from tests.support.bundles import SAME, checked_manifest, unpacked

ON_EXECUTORCH = pytest.param("executorch-xnnpack", marks=pytest.mark.large)


def answers(job):
    return {each["prompt"]: each["text"] for each in job["result"]["texts"]}


def metric(job, name):
    return job["result"]["metrics"][name]["value"]


@pytest.mark.parametrize("backend", ["onnxruntime-cpu", ON_EXECUTORCH])
def test_it_gives_the_originals_answers_and_is_timed(ask, chats, backend):
    job = passed(ask(f"--backend={backend}", "--threads=2", "--runs=9"))

    assert answers(job) == chats == {each["prompt"]: each["original"] for each in job["result"]["texts"]}
    assert (metric(job, "same_top_token"), metric(job, "kl_divergence")) == (1, pytest.approx(0, abs=1e-6))
    perplexity = job["result"]["metrics"]["perplexity"]
    assert 1 < perplexity["value"] == pytest.approx(perplexity["original"], rel=1e-4)
    assert metric(job, "decode_tokens_per_second") == pytest.approx(1000 / job["result"]["latency_ms"]["p50"])
    assert min(metric(job, "prefill_tokens_per_second"), metric(job, "time_to_first_token_ms")) > 0
    assert (job["result"]["latency_ms"]["count"], job["result"]["latency_ms"]["processes"]) == (9, 3)
    generation = job["result"]["generation"]
    assert (generation["context"], generation["prefill_tokens"]) == (256, 128)
    assert [each["tokens"] for each in generation["rates"]] == [64, 128, 248]


@pytest.mark.parametrize("backend", ["onnxruntime-cpu", ON_EXECUTORCH])
def test_eight_bits_pass_and_name_their_recipe(ask, chats, backend):
    job = passed(ask(f"--backend={backend}", "--precision=int8"))
    assert answers(job) == chats
    assert "8-bit weights" in job["result"]["generation"]["recipe"]
    assert metric(job, "kl_divergence") > 1e-9


def test_a_loss_above_the_limit_fails_and_offers_more_bits(ask):
    finding = failure_of(ask("--precision=int8", "--max-kl=1e-10"))
    assert (finding["id"], finding["retry"]["precision"]) == ("quantization-loss", "fp32")


def test_a_few_tokens_are_not_enough_to_pass(ask):
    assert "too few" in unverified(ask("--scored-tokens=4"))["result"]["why"]


@pytest.mark.parametrize("backend", ["onnxruntime-cpu", ON_EXECUTORCH])
def test_it_runs_on_a_board(ask, chats, backend):
    job = passed(ask(f"--backend={backend}", "--soc=arm64", "--os=linux"))
    assert (job["ran_on"], answers(job)) == ("emulator", chats)


def test_the_terminal_prints_the_answer_up_to_its_longest(stack, tiny, chats):
    question, answer = next(iter(chats.items()))
    flags = ("--soc=host", "--backend=onnxruntime-cpu", f"--inputs={tiny}/story.txt", "--runs=2", "--max-tokens=4")
    finished = stack.cli("deploy", "hf:tiny/llama", f"--prompt={question}", *flags)
    printed = finished.stdout.partition(f"{question}\n")[2].splitlines()[0].strip()
    assert (finished.returncode, answer.startswith(printed)) == (0, True)
    assert 4 <= len(printed) < len(answer)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_dropped_cache_fails(stack, ask, precision):
    with faults.settings_dropped(stack, "in_place"):
        assert failure_of(ask(f"--precision={precision}"))["id"] == "outputs-differ"


def test_wrong_positions_fail(stack, ask, tmp_path):
    model = unpacked(stack, passed(ask("--precision=int8")), tmp_path) / "model/model.onnx"
    [angles] = [each for each in onnx.load(model).graph.initializer if "sin_cache" in each.name]
    sound = onnx.numpy_helper.to_array(angles)
    # Only the tokens after the passage's prefill get a position that is one too low.
    with faults.injected(stack, sound[16:].tobytes(), np.roll(sound, 1, 0)[16:].tobytes()):
        assert failure_of(ask("--precision=int8"))["stage"] == "verify"


@pytest.mark.large
def test_a_lost_sliding_window_fails_although_the_passage_is_shorter(ask, tiny, tmp_path):
    """onnxruntime-genai's builder leaves out Mistral's window."""
    config = shutil.copytree(tiny / "llama", tmp_path / "mistral") / "config.json"
    changes = {"model_type": "mistral", "architectures": ["MistralForCausalLM"], "sliding_window": 100}
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    assert "once the cache is full" in failure_of(ask("--scored-tokens=40", model=config.parent))["cause"]


@pytest.mark.large
def test_gemma_keeps_its_two_kinds_of_attention(ask, tiny):
    assert metric(passed(ask(model=tiny / "gemma")), "same_top_token") == 1


def test_the_bundle_has_the_tokenizer_and_replays_and_nothing_is_made_twice(stack, ask, chats, tmp_path):
    passed(ask())
    job = passed(ask())
    assert [stage(job, name)["cached"] for name in ("export", "build", "push", "run")] == [True, True, True, False]

    bundle = unpacked(stack, job, tmp_path)
    assert {"model/tokenizer.json", "model/chat_template.jinja"} <= checked_manifest(bundle)["files"].keys()
    replayed = subprocess.run([bundle / "replay.sh"], env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
    assert (replayed.returncode, SAME in replayed.stdout) == (0, True)
    for log in (replayed.stdout, artifact(stack, job, "log.txt").decode()):
        pieces = [json.loads(line.partition("Answer 1: ")[2]) for line in log.splitlines() if "Answer 1: " in line]
        assert "".join(pieces) == next(iter(chats.values()))


@pytest.mark.parametrize(
    ("flags", "finding", "fix"),
    [
        (["--backend=litert-cpu"], "unsupported-model", "onnxruntime-cpu"),
        (["--context=512"], "context-too-long", "--context 256"),
        (["--max-tokens=256"], "prompt-too-long", "--max-tokens"),
        (["--precision=int8-dynamic"], "unsupported-precision", "int8 or int4"),
        (["--task=classification"], "option-of-another-workload", "--task"),
    ],
)
def test_what_cannot_work_is_refused_before_the_export(stack, flags, finding, fix):
    refusal = refused(stack, "hf:tiny/llama", *flags)
    assert (refusal["id"], fix in refusal["fix"]) == (finding, True), refusal


def test_a_prompt_that_fills_the_context_fails_with_that_cause(ask):
    assert failure_of(ask("--prompt", "The fox. " * 200))["id"] == "prompt-too-long"


def test_whisper_transcribes_and_gets_its_word_error_rate(stack, tiny, tmp_path):
    labels = tmp_path / "transcripts.csv"
    labels.write_text((tiny / "transcripts.csv").read_text().replace("a low tone", "a deep tone"))
    job = passed(stack.deploy(tiny / "whisper", f"--inputs={tiny}/clips", f"--labels={labels}", "--runs=2"))

    heard = {"clips/300.wav": "a low tone", "clips/1200.wav": "the middle tone", "clips/3000.wav": "one high whistle"}
    assert answers(job) == heard
    assert metric(job, "wer") == job["result"]["metrics"]["wer"]["original"] == pytest.approx(1 / 9)
    assert metric(job, "real_time_factor") > 0
    assert refused(stack, tiny / "whisper")["id"] == "no-audio"
