import numpy as np
import pytest

from tests.scoring.support import npy, photos, rows, scored
from tests.workers.support import fails_with

COUNT, CLASSES = 200, 10
RIGHT = np.arange(COUNT) % CLASSES
LOGITS = (
    np.random.default_rng(0).normal(size=(COUNT, 1, CLASSES)).astype(np.float32)
    + 2.5 * np.eye(CLASSES, dtype="f")[RIGHT, None]
)
TOP1 = (LOGITS[:, 0].argmax(1) == RIGHT).mean()
TOP5 = np.mean([right in np.argsort(-each[0])[:5] for each, right in zip(LOGITS, RIGHT, strict=True)])


def classified(upload=LOGITS, device=None, labels=RIGHT, **more):
    given = None if labels is None else {"y.npy": npy(labels)}
    return scored(
        "classification", rows(len(upload)), {"y": upload}, None if device is None else {"y": device}, given, **more
    )


def with_errors(indices):
    """The logits, of which those that were right at these places are surely wrong."""
    changed = LOGITS.copy()
    changed[indices, 0, (RIGHT[indices] + 1) % CLASSES] = 20
    return changed


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


WITH_BACKGROUND = np.concatenate([np.full((COUNT, 1, 1), 3, "f"), LOGITS], -1)
SURE = np.flatnonzero((LOGITS[:, 0].argmax(1) == RIGHT) & (softmax(LOGITS)[:, 0].max(1) > 0.4))


@pytest.mark.parametrize(
    ("outputs", "labels"),
    [
        (LOGITS, RIGHT),
        (softmax(LOGITS), RIGHT),
        (np.log(softmax(LOGITS))[..., None, None], RIGHT),
        (WITH_BACKGROUND, RIGHT),
        (softmax(WITH_BACKGROUND), RIGHT),
        (LOGITS, RIGHT + 1),
        (LOGITS, RIGHT * 5),
        (LOGITS, np.array(list("abcdefghij"))[RIGHT]),
    ],
)
def test_the_form_of_scores_and_labels_makes_no_difference(outputs, labels):
    found = classified(outputs, labels=labels)
    assert found.values == found.originals == {"top1": TOP1, "top5": TOP5}
    assert (found.verdict, found.truth, found.samples, found.is_conclusive) == ("pass", "labels", COUNT, True)
    assert [row["label"] for row in found.predictions] == list(map(str, labels))


def test_a_class_is_one_class_however_its_letters_are_encoded():
    labels = ["café", "cafe\u0301", "ｔｅａ", "tea"]
    assert classified(np.eye(2, dtype="f")[[0, 0, 1, 1], None], labels=labels).values["top1"] == 1


def test_class_names_decide_the_order_and_stay_text_in_a_table():
    names = ["=cmd()", *"ihgfedcba"]
    found = classified(WITH_BACKGROUND, labels=np.char.upper(names)[RIGHT], class_names={"c.txt": "\n".join(names)})
    assert found.values["top1"] == TOP1
    assert found.predictions[0]["label"] == "'=cmd()"


@pytest.mark.parametrize("form", [lambda x: x, lambda x: 1 / (1 + np.exp(-x)), lambda x: (x > 0).astype(np.int64)])
def test_one_output_for_yes_or_no(form):
    values = np.array([[[-2]], [[0.3]], [[3]], [[-0.2]]], "f")
    assert classified(form(values), labels=[0, 1, 1, 1]).values["top1"] == 0.75


def test_recall_and_confusion_count_the_devices_answers():
    device = with_errors(SURE[:30])
    found, given = classified(device=device), device[:, 0].argmax(1)
    matrix = np.zeros((CLASSES, CLASSES), int)
    np.add.at(matrix, (RIGHT, given), 1)
    assert found.confusion.counts == matrix.tolist()
    assert {it.name: it.value for it in found.classes} == {str(at): matrix[at, at] / 20 for at in range(CLASSES)}
    assert found.values["top1"] == pytest.approx(TOP1 - 30 / COUNT)
    assert found.interval[0] < found.values["top1"] < found.interval[1] < found.limit == 0.98 * TOP1
    assert (found.verdict, found.disagreements) == ("fail", 30)
    assert [it.disagrees for it in found.examples] == [True] * 18 + [False] * 6


@pytest.mark.parametrize(("errors", "verdict"), [(0, "pass"), (1, "pass"), (4, "unverified"), (12, "fail")])
def test_with_labels_the_whole_interval_decides(errors, verdict):
    assert classified(device=with_errors(SURE[:errors])).verdict == verdict


def test_a_lucky_gain_does_not_hide_a_loss():
    device, wrong = with_errors(SURE[:12]), np.flatnonzero(LOGITS[:, 0].argmax(1) != RIGHT)[:12]
    device[wrong, 0, RIGHT[wrong]] = 20
    found = classified(device=device)
    assert (found.values["top1"], found.verdict) == (TOP1, "unverified")


def test_a_rare_class_that_is_erased_fails_however_little_it_weighs():
    right = np.concatenate([np.arange(995) % 9, [9] * 5])
    upload = 9 * np.eye(CLASSES, dtype="f")[right, None]
    found = classified(upload, upload * (np.arange(CLASSES) < 9).astype("f"), right)
    assert (found.values["top1"], found.verdict) == (0.995, "fail")
    assert "'9'" in found.detail


def test_without_labels_the_upload_is_the_truth_and_near_ties_are_excused():
    assert classified(device=with_errors(SURE[:12]), labels=None).verdict == "fail"
    tied = LOGITS.copy()
    tied[:40, 0, :2] = 9, 8.9
    flipped = tied.copy()
    flipped[:40, 0, :2] = 8.9, 9
    found = classified(tied, flipped, None)
    assert (found.truth, found.values["top1"], found.verdict) == ("upload", 0.8, "pass")
    assert not found.is_conclusive


def test_one_huge_score_does_not_make_the_others_tie():
    upload = np.concatenate([LOGITS, np.full((COUNT, 1, 1), -3000, "f")], -1)
    device = np.concatenate([with_errors(SURE[:15]), upload[..., -1:]], -1)
    assert classified(upload, device, None).verdict == "fail"


def test_an_answer_of_nan_is_wrong():
    device = LOGITS.copy()
    device[:50] = np.nan
    found = classified(device=device, labels=None)
    assert (found.values["top1"], found.verdict, found.predictions[0]["device"]) == (0.75, "fail", "no answer")


def test_a_score_near_chance_blames_the_preprocessing_or_the_labels():
    found = classified(labels=(RIGHT + 3) % CLASSES)
    assert (found.verdict, found.is_conclusive) == ("unverified", False)
    assert "near chance" in found.detail
    assert "--preprocess" in found.warnings[0]


def test_few_or_constant_answers_do_not_take_the_place_of_the_usual_rules():
    assert not classified(LOGITS[:149], labels=RIGHT[:149]).is_conclusive
    assert classified(LOGITS[:150], labels=RIGHT[:150]).is_conclusive
    assert not classified(np.repeat(LOGITS[:1], 150, 0), labels=None).is_conclusive


def test_equal_answers_pass_without_an_interval():
    found = classified(LOGITS[:30], LOGITS[:30] * 2, RIGHT[:30])
    assert (found.verdict, found.interval, found.disagreeing) == ("pass", None, [])


def test_the_disagreeing_samples_are_named_with_the_uploads_most_confident_first():
    surest = sorted(SURE[:30], key=lambda at: -softmax(LOGITS)[at].max())
    assert classified(device=with_errors(SURE[:30])).disagreeing == [f"x.npy[{at}]" for at in surest[:24]]


def test_tiny_probabilities_keep_their_order():
    logits = np.tile(np.array([-70, -65, -60, -55, -50, -45, -40, 0], "f"), (2, 1, 1))
    assert classified(logits, labels=[6, 0]).values == classified(softmax(logits), labels=[6, 0]).values
    assert classified(softmax(logits), labels=[6, 6]).values["top5"] == 1


def test_only_samples_with_a_label_are_scored_and_each_has_its_picture():
    labels = {"l.csv": "3.png,3\n0.png,1\n"}
    found = scored("classification", photos(4), {"y": 9 * np.eye(4, dtype="f")[:, None]}, labels=labels)
    assert (found.samples, found.values["top1"]) == (2, 0.5)
    assert [(it.name, it.is_wrong, it.picture[:2]) for it in found.examples] == [
        ("photos/0.png", True, b"\xff\xd8"),
        ("photos/3.png", False, b"\xff\xd8"),
    ]


@pytest.mark.parametrize(
    ("labels", "names", "words"),
    [
        (RIGHT % 3 * 9, None, "reach 18, and the model has 10"),
        (np.array(["cat", "dog"])[RIGHT % 2], None, "name 2 of the model's 10 classes"),
        (np.array(["a", "z"])[RIGHT % 2], "abcdefghij", "not among the class names: z."),
        (RIGHT, "abc", "3 class names"),
    ],
)
def test_labels_that_cannot_be_the_models_are_refused(labels, names, words):
    with fails_with("bad-labels") as raised:
        classified(labels=labels, class_names=names and {"c.txt": "\n".join(names)})
    assert words in raised.value.findings[0].cause


def test_a_model_without_scores_is_no_classifier():
    with fails_with("task-misfit"):
        classified(np.zeros((3, 1, 4, 8, 8), "f"), labels=None)
