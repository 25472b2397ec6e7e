"""Checks every rule against its own examples. Each test covers one family of rules, and lists all its mistakes."""

import collections
import re

import pytest

from edgeweb.diagnosis import matching, rules
from tests.diagnosis.support import findings_of, ids_of

each_family = pytest.mark.parametrize("path", sorted(rules.FAMILIES.glob("*.toml")), ids=lambda path: path.stem)
PREFIXES = ["", "01-02 03:04:05.678  4321  4321 E app     : ", "E/app     ( 4321): ", "03:04:05.678 [run] "]


def dressed(example):
    return ["".join(f"{prefix}{line}\n" for line in example.splitlines()) for prefix in PREFIXES]


@each_family
def test_a_causes_examples_put_it_first(path):
    wrong = [
        (rule.id, log, ids_of(log))
        for rule in rules.family(path).cause
        for example in rule.examples
        for log in dressed(example)
        if [(each.id, each.certainty) for each in findings_of(log)[:1]] != [(rule.id, "certain")]
    ]
    assert wrong == []


@each_family
def test_a_symptoms_examples_give_its_causes_in_order(path):
    wrong = [
        (log, found, rule.causes)
        for rule in rules.family(path).symptom
        for example in rule.examples
        for log in dressed(example)
        if (found := ids_of(log)) != (rule.causes[:4] or ["unknown-failure"])
    ]
    assert wrong == []


@each_family
def test_noise_and_success_give_no_finding(path):
    harmless = [*rules.family(path).noise, *rules.family(path).success]
    logs = [log for rule in harmless for example in rule.examples for log in dressed(example)]
    assert [(log, found) for log in logs if (found := ids_of(log))] == []


@each_family
def test_every_pattern_has_an_example(path):
    family, book, untried = rules.family(path), rules.everything(), []
    kinds = [(list(each), matching.automaton_of(each)) for each in (book.error_patterns, book.noise_patterns)]
    for rule in (*family.cause, *family.symptom, *family.noise, *family.success):
        lines = [line.encode() for example in rule.examples for line in example.splitlines()]
        matched = {
            patterns[index] for patterns, automaton in kinds for line in lines for index in automaton.ends_in(line)
        }
        untried += [pattern for group in rule.groups for pattern in group if pattern not in matched]
    assert untried == []


@each_family
def test_a_family_names_only_causes_that_exist_and_has_none_that_cannot_be_reached(path):
    family, book = rules.family(path), rules.everything()
    named = {id for rule in family.symptom for id in rule.causes} | {id for it in family.cause for id in it.overrules}
    assert named - book.causes.keys() == set()
    reached = {id for rule in book.symptom for id in rule.causes}
    assert [rule.id for rule in family.cause if not rule.signs and rule.id not in reached] == []


@each_family
def test_causes_and_fixes_are_a_few_whole_sentences(path):
    texts = [text for rule in rules.family(path).cause for text in (rule.cause, rule.fix)]
    assert [text for text in texts if "\n" in text or not 1 <= len(re.findall(r"\.(?: |$)", text)) <= 3] == []


def test_no_id_is_used_twice():
    counts = collections.Counter(rule.id for rule in rules.everything().cause)
    assert [id for id, count in counts.items() if count > 1] == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Bluetooth adapter is not usable (state=unauthorized)", "adb-unauthorized"),
        ("arch/arm64/Makefile:35: LSE atomics not supported by binutils", "illegal-instruction"),
        ("configure: error: Cannot find system libffi", "tvm-model-library-missing"),
        ("error: RPC protocol version mismatch", "tvm-rpc-version"),
        ("Node.js version 26.0.0 is above the maximum supported version 24", "ndk-setting-unsupported"),
        ("invalid data: shared memory size too small expected=4096", "gpu-kernel-over-limit"),
        ("The model size is bigger than 2GB, have set use_external_data_format", "model-over-2gb"),
    ],
)
def test_another_programs_similar_words_do_not_give_the_cause(line, cause):
    assert cause not in ids_of(line)
