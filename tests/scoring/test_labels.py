"""Labels as people have them are matched by name, or refused with the cause."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweb.common.findings import Problem
from tests.scoring.support import labels_for, npy, png
from tests.support.packing import zipped
from tests.workers.support import fails_with

FILES = ["set/a.jpg", "set/b c.jpg", "set/Café.jpg"]
WANTED = {0: "cat", 1: "dog", 2: "sea lion"}


@pytest.mark.parametrize(
    "text",
    [
        "Café.jpg,sea lion\na.jpg,cat\nb c.jpg,dog\n",
        "\ufefffile,label\r\na.jpg,cat\r\n\r\nb c.jpg,dog\r\nCafé.jpg,sea lion\r\n,\r\n",
        "Validation set;\n;\nImage;Class\nA.JPG;cat\nb c.jpg;dog\ncafe\u0301.jpg;sea lion",
        "a\tcat\nb c\tdog\nCafé\tsea lion\n",
        'label, path\ncat, C:\\data\\a.jpg\ndog, ./b c.jpg\n"sea lion", /home/me/set/Café.png\n',
        ",file,split,label\n0,a.jpg,val,cat\n1,b c.jpg,val,dog\n2,Café.jpg,val,sea lion\n",
        "# made by a script\na.jpg | cat\nb c.jpg | dog\nCafé.jpg | sea  lion\na.jpg | cat\n",
        "a.jpg cat\nb c.jpg   dog\nCafé.jpg sea lion\n",
    ],
)
def test_every_table_gives_the_same_labels(text):
    labels, reply = labels_for(FILES, {"labels.csv": text})
    assert (labels.values, reply.warnings) == (WANTED, [])


def test_json_and_a_file_for_each_sample_do_too():
    by_name = dict(zip(FILES, WANTED.values(), strict=True))
    assert labels_for(FILES, {"l.json": json.dumps(by_name)})[0].values == WANTED
    apart = {
        name.replace("set/", "text/").replace(".jpg", ".txt"): f"{label}\n".encode() for name, label in by_name.items()
    }
    assert labels_for(FILES, {"l.zip": zipped(apart)})[0].values == WANTED


def test_files_that_are_named_by_number_are_not_confused_with_classes_or_row_numbers():
    files = [f"{index}.png" for index in range(4)]
    wanted = {0: "3", 1: "2", 2: "1", 3: "0"}
    for text in ("3.png,0\n2.png,1\n1.png,2\n0.png,3", "n,file,y\n0,3.png,0.0\n1,2.png,1.0\n2,1.png,2.0\n3,0.png,3.0"):
        assert labels_for(files, {"l.csv": text})[0].values == wanted


def test_what_is_unmatched_is_named_on_both_sides():
    labels, reply = labels_for(FILES, {"l.csv": "a.jpg,cat\nz.jpg,dog\nb c.jpg,\n"})
    assert labels.values == {0: "cat"}
    assert reply.warnings == [
        "2 of 3 inputs have no label, and are not scored: set/b c.jpg, set/Café.jpg.",
        "No input was given for 1 label: z.jpg.",
    ]


def test_folders_tell_files_of_one_name_apart():
    files = ["set/cat/1.png", "set/dog/1.png", "set/cat/2.png"]
    labels, reply = labels_for(files, {"l.txt": "dog/1.png 1\ncat/1.png 0\ndog/2.png 1\n"})
    assert labels.values == {0: "0", 1: "1"}
    assert "dog/2.png" in reply.warnings[1]


@pytest.mark.parametrize(
    ("samples", "files", "words"),
    [
        (FILES, {"l.txt": "0\n1\n2\n"}, "order is only luck"),
        (FILES, {"l.npy": npy([0, 1, 2])}, "order is only luck"),
        (FILES, {"l.csv": "x.jpg,1\ny.jpg,2\n"}, "No label is for any of the inputs. They name x.jpg, y.jpg."),
        (FILES, {"l.csv": "a.jpg,1\na.jpg,2\n"}, "twice, and do not agree"),
        (FILES, {"l.csv": "file,kind,size\na.jpg,cat,big\nb c.jpg,dog,small"}, "which of its columns"),
        (FILES, {"l.csv": "a.jpg,cat".encode("utf-16")}, "not text in UTF-8"),
        (FILES, {"l.csv": "file,label\na.jpg,\nb c.jpg,\n"}, "has no labels in it"),
        (FILES, {"l.json": "{"}, "not valid JSON"),
        (FILES, {"l.json": '{"images": [{"id": 1}], "annotations": []}'}, "images.0.file_name"),
        (FILES, {"labels/a.txt": "0 120 80 30 40\n"}, "not in shares of the image"),
        (FILES, {"m/a.png": png(np.array([[[255, 0, 0]]], np.uint8))}, "has colours"),
        (["cat/1.png", "dog/1.png"], {"l.csv": "1.png,cat"}, "fits several inputs"),
        (["1.png", "cat/2.png"], "folders", "1.png is in no folder"),
        (["set/1.png", "set/cat/2.png"], "folders", "beside the class folders"),
        (3, {"l.csv": "id,label\n3,2\n1,2\n2,0\n"}, "numbers its rows out of order"),
        (2, {"l.csv": "x,y,activity\n10,512,walk\n11,498,run\n"}, "which of its columns"),
        (["0.png", "1.png"], {"l.csv": "0,1,dog\n1,0,cat\n"}, "which of its columns"),
        (["val/1.png"], {"l.csv": "train/1.png,cat\n"}, "They name train/1.png"),
        (3, {"l.npy": npy([0, 1])}, "has 2 labels, for 3 samples"),
        (3, {"l.npy": npy([{}, {}, {}])}, "not a whole NumPy file"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(samples, files, words):
    with fails_with("bad-labels") as raised:
        labels_for(samples, files)
    assert words in raised.value.findings[0].cause


@pytest.mark.parametrize(
    "files",
    [
        {"y.npy": npy([2, 0, 2])},
        {"y.npy": npy([[2.0], [0.0], [2.0]])},
        {"y.npy": npy(np.eye(3)[[2, 0, 2]])},
        {"y.npy": npy(["2", "0", "2"])},
        {"y.txt": "2.000000000000000000e+00\n0.000000000000000000e+00\n2.000000000000000000e+00\n"},
        {"y.csv": "Digits\n\nlabel\n2\n0\n2\n"},
        {"y.csv": "2,0,2\n"},
        {"y.csv": "2E+00\n0E+00\n\uff12\n"},
        {"y.csv": "id,label\n1,2\n2,0\n3,2\n"},
        {"y.csv": ",a,b,label\n2,.5,.1,2\n0,.2,.1,0\n1,.3,.4,2\n"},
        {"y.csv": "x,y,z,label\n10,512,3,2\n11,498,4,0\n9,500,3,2\n"},
        {"y.csv": "1,2\n2,0\n3,2\n"},
        {"y.csv": "label,pixel0,pixel1\n2,0,9\n0,4,4\n2,7,1\n"},
        {"y.json": "[2, 0, 2]"},
    ],
)
def test_the_rows_of_one_array_take_labels_in_order(files):
    assert labels_for(3, files)[0].values == {0: "2", 1: "0", 2: "2"}


@pytest.mark.parametrize(
    "files", [["d/cat/1.png", "d/dog/x/2.png"], ["cat/1.png", "dog/2.png"], ["d/train/cat/1.png", "d/val/dog/2.png"]]
)
def test_the_class_folder_is_found_at_any_depth(files):
    assert labels_for(files, "folders")[0].values == {0: "cat", 1: "dog"}


@pytest.mark.parametrize(
    "text",
    [
        "a hello, wide world\nb good day\n",
        "file,text\na.wav,hello, wide world\nb.wav,good day\n",
        'audio\tsentence\tspeaker\na.wav\t"hello, wide world"\t7\nb.wav\tgood day\t9\n',
        "client_id\tpath\tsentence_id\tsentence\tage\nx\ta.mp3\t12\thello, wide world\t2\ny\tb.mp3\t34\tgood day\t2\n",
        'c|"Oh, he said|"Oh, he said\na|hello, w. world|hello, wide world\nb|good day|good day\n',
        'a\t"hello,\nwide world"\nb\tgood day\n',
        'c\t"Oh, he said\na\thello, wide world\nb\tgood day\nd\tand left"\n',
        "<s> hello, wide world </s> (a)\n<s> good day </s> (b)\n",
    ],
)
def test_transcripts_in_every_form(text):
    labels, reply = labels_for(["a.wav", "b.wav"], {"transcription": text})
    assert (labels.values, reply.are_sentences) == ({0: "hello, wide world", 1: "good day"}, True)


@pytest.mark.parametrize(
    "text", ["1 0.5 0.5 0.25 0.5\n", "1 0,5 0,5 0,25 0,5\r\n\r\n", "1,0.5,0.5,0.25,0.5", "1 .375 .25 .625 .25 .5 .75"]
)
def test_yolo_files_and_the_images_that_have_none(text):
    labels, reply = labels_for(FILES, {"labels/a.txt": text, "labels/b c.txt": "", "labels/classes.txt": "cat\ndog"})
    assert [[(it.category, it.box) for it in labels.boxes[at].boxes] for at in range(3)] == [
        [(1, (0.375, 0.25, 0.25, 0.5))],
        [],
        [],
    ]
    assert (labels.categories, reply.warnings) == ({0: "cat", 1: "dog"}, [])
    assert reply.notes[0].endswith(": set/Café.jpg.")


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 20), min_size=2, max_size=12), st.sampled_from([",", ";", "\t", " "]), st.integers(0, 99)
)
def test_the_order_of_a_tables_rows_makes_no_difference(classes, separator, seed):
    lines = [f"{index}.png{separator}{label}" for index, label in enumerate(classes)]
    random.Random(seed).shuffle(lines)
    labels, _ = labels_for([f"d/{index}.png" for index in range(len(classes))], {"l.txt": "\n".join(lines)})
    assert labels.values == dict(enumerate(map(str, classes)))


@settings(max_examples=120)
@given(
    st.lists(st.sampled_from([*'01,;\t\n "#()|.', "a", "a.jpg", "b c", "label", "file", "0.5", "²"]), max_size=25),
    st.sampled_from([FILES, 2]),
    st.sampled_from(["l.csv", "d/a.txt", "l.json"]),
)
def test_any_text_is_read_or_refused(parts, samples, name):
    try:
        labels, _ = labels_for(samples, {name: "".join(parts)}, {name: "".join(parts)} if samples == 2 else None)
    except Problem as refusal:
        found = refusal.findings[0].id
    else:
        found = "bad-labels" if labels.labelled else "nothing"
    assert found == "bad-labels"
