"""Spans and CoNLL columns, as annotation tools and corpora have them."""

import numpy as np
import pytest
from exports import FAULTS, SEEDED, annotation, as_csv, as_json_lines, label_studio, labels, read, saved
from hypothesis import given
from hypothesis import strategies as st

from ernie import InputError
from ernie.options import TrainOptions
from ernie.tasks import TASKS
from ernie.training.splitting import example_sources

TASK = "token_labelling"
WORD = st.tuples(st.sampled_from(["Ada", "😀", "Zoë", "it's", "#", "7", "😀😀"]), st.sampled_from([None, "PER", "LOC"]))
SENTENCES = st.lists(st.lists(WORD, min_size=1, max_size=5), max_size=3).map(
    lambda rest: [[("😀😀", None), ("Zoë", "PER"), ("left", None)], *rest]
)
COUNTS = {
    "characters": len,
    "utf16": lambda text: len(text.encode("utf-16-le")) // 2,
    "bytes": lambda text: len(text.encode()),
    "inclusive": len,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("spans")


def entities(path, **options):
    return [[(one.text[a:b], kind) for a, b, kind in one.label] for one in read(TASK, path, **options)]


def row_of(sentence, convention="characters"):
    """The text, and each span's start, end, label and text."""
    text, spans, count = "", [], COUNTS[convention]
    for word, kind in sentence:
        spans += [(count(text), count(text + word) - (convention == "inclusive"), kind, word)] if kind else []
        text += word + " "
    return text[:-1], spans


def assert_read_as(sentences, path, **options):
    expected = [(text, [list(span[:3]) for span in spans]) for text, spans in map(row_of, sentences)]
    assert [(one.text, one.label) for one in read(TASK, path, **options)] == expected


def regions(form):
    def write(rows):
        values = [(t, [{"start": a, "end": b, "text": w, "labels": [k]} for a, b, k, w in own]) for t, own in rows]
        return label_studio(form, "ner", values)

    return write


def triples(key):
    return lambda rows: as_json_lines({key: text, "label": [span[:3] for span in own]} for text, own in rows)


def objects(own):
    return [{"start_offset": start, "end_offset": end, "label": kind} for start, end, kind, _ in own]


FORMS = {
    **{f"Label Studio {form}": regions(form) for form in ("JSON", "JSON_MIN", "CSV")},
    "doccano": triples("text"),
    "older doccano": triples("data"),
    "doccano with relations": lambda rows: as_json_lines({"text": t, "entities": objects(own)} for t, own in rows),
    "pandas": lambda rows: as_csv([("text", "spans"), *((t, np.array(objects(own))) for t, own in rows)]),
}


@pytest.mark.parametrize("form", FORMS)
@SEEDED
@given(SENTENCES, st.sampled_from(list(COUNTS)))
def test_spans_come_back_however_they_are_counted(folder, form, sentences, convention):
    path = saved(folder, FORMS[form]([row_of(one, convention) for one in sentences]), "data.csv")
    assert_read_as(sentences, path, span_offsets=convention)
    if convention == "characters" or "Label Studio" in form:  # its spans have their texts
        assert_read_as(sentences, path)


@pytest.mark.parametrize("name", ["utf16_offsets.jsonl", "doccano_ent.jsonl", "ls_full.json"])
def test_exported_entities(name, caplog):
    names = [("Mira Holt", "Tromso"), ("Jon Vale", "Porto"), ("Lena Ross", "Graz"), ("Omar Diaz", "Lima")]
    assert entities(FAULTS / name) == [[(person, "PER"), (place, "LOC")] for person, place in names]
    assert ("3 row(s) have spans counted in UTF-16 units" in caplog.text) == name.startswith("utf16")


@pytest.mark.parametrize("convention", ["utf16", "bytes", "inclusive"])
@pytest.mark.parametrize("rest", [[], [("yesterday evening", None)]])
def test_spans_without_text_that_fit_another_count_are_refused(convention, rest, tmp_path):
    path = saved(tmp_path, triples("text")([row_of([("😀😀", None), ("Zoë Holt", "PER"), *rest], convention)]))
    with pytest.raises(InputError, match=f"line 1: .*--span_offsets {convention}"):
        read(TASK, path)


def test_a_span_moves_to_its_text_or_is_refused(tmp_path, caplog):
    rows = [{"text": "ab cd ab", "spans": [{"start": 4, "end": 6, "text": t, "label": "X"}]} for t in ("ab", "zz")]
    assert labels(TASK, saved(tmp_path, as_json_lines(rows)), skip_bad_rows=True) == [[[6, 8, "X"]]]
    assert "moved to the nearest match" in caplog.text and "line 2: a span's text, 'zz', is not in" in caplog.text


def test_part_of_a_word_may_be_a_span(tmp_path, caplog):
    rows = [("Italians met", [(0, 7, "X")]), ("in Rome now", [(3, 7, "X")])]
    assert entities(saved(tmp_path, triples("text")(rows))) == [[("Italian", "X")], [("Rome", "X")]]
    assert "1 row(s) have a span that starts or ends inside a word" in caplog.text


def test_the_spans_of_all_of_label_studios_controls_are_read(tmp_path):
    who, where = ({"start": at, "end": at + 3, "labels": [kind]} for at, kind in ((0, "PER"), (7, "LOC")))
    results = annotation("label", [who])["result"] + annotation("places", [where])["result"]
    path = saved(tmp_path, as_json_lines([{"data": {"text": "Ada in Rio"}, "annotations": [{"result": results}]}]))
    assert entities(path) == [[("Ada", "PER"), ("Rio", "LOC")]]


def test_doccanos_intents_and_slots(tmp_path):
    path = saved(tmp_path, as_json_lines([{"text": "play jazz", "cats": ["Play"], "entities": [[5, 9, "genre"]]}]))
    assert labels("intent_slot", path) == [{"intent": "Play", "slots": [[5, 9, "genre"]]}]


def test_answers_in_arrays_in_other_counts_and_in_brackets(tmp_path):
    assert labels("span_qa", FAULTS / "qa_np.csv") == [
        {"answers": ["Mira Holt"], "span": [0, 9]},
        {"answers": ["Graz"], "span": [18, 22]},
    ]
    rows = [
        ("question", "context", "answer", "answer_start"),
        ("q", "😀😀😀😀😀 ha ha", "ha", 11.0),
        ("q", "see [12]", "[12]", ""),
    ]
    assert [label["span"] for label in labels("span_qa", saved(tmp_path, as_csv(rows)))] == [[6, 8], [4, 8]]


@SEEDED
@given(
    SENTENCES,
    st.sampled_from(["{w} {t}", "{n} {w} {t}", "s{s} {n} {w} NN {t}", "{w} NN B-NP {t}", "{t} {w}", "{n} {w} {t} 0.9"]),
    st.sampled_from(" \t"),
    st.sampled_from(["", "# sent_id = 1\n"]),
)
def test_conll_comes_back_whatever_its_columns(folder, sentences, layout, gap, comment):
    blocks = [
        "".join(
            layout.format(s=s, n=n, w=w, t=f"B-{kind}" if kind else "O") + "\n" for n, (w, kind) in enumerate(one, 1)
        )
        for s, one in enumerate(sentences)
    ]
    assert_read_as(sentences, saved(folder, "\n".join(comment + block.replace(" ", gap) for block in blocks)))


def test_a_counter_is_no_word():
    found = read(TASK, FAULTS / "indexed.conll")
    assert [one.text for one in found] == ["Mira flew to Graz", "Jon left Porto"]
    assert found[0].label == [[0, 4, "PER"], [13, 17, "LOC"]]


def test_of_several_tag_columns_one_is_named_and_another_can_be_chosen(tmp_path, caplog):
    path = saved(tmp_path, "Ada B-PER B-NP\nleft O B-VP\n", "a.conll")
    assert entities(path) == [[("Ada", "NP"), ("left", "VP")]]
    assert "columns 1 and 2 hold tags, counting from 0. Column 2 is read" in caplog.text
    assert entities(path, label_column="1") == [[("Ada", "PER")]]
    with pytest.raises(InputError, match="line 3: the line has 3 columns, but most have 2"):
        read(TASK, saved(tmp_path, "in O\nthe O\nNew York B-LOC\n", "a.conll"))


def test_one_marker_is_split_in_label_studios_export_and_otherwise_named(tmp_path, caplog):
    def sizes(path):
        options = TrainOptions.parse({"train_set": path, "dev_fraction": 0.2})
        return [len(list(source())) for source in example_sources(TASKS[TASK], options, options.read_options).values()]

    assert sizes(FAULTS / "one_docstart.conll") == [16, 4]
    with pytest.raises(InputError, match=r"only one document.*-DOCSTART-"):
        sizes(saved(tmp_path, "-DOCSTART- O\n\nAda B-PER\n\nleft O\n"))
    assert "makes one document of all 2 sentences" in caplog.text
