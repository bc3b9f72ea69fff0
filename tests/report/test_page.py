"""The page, from made-up results and events."""

import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from ernie.report import History, Report, Split, read_history, write_report
from ernie.report.charts import MAX_POINTS, charts_of
from ernie.report.classes import MATRIX_CLASSES, Confusions
from ernie.report.excerpts import MAX_CHARACTERS, excerpt_of
from ernie.report.intervals import estimate
from ernie.tasks.base import Example, Result


def verdicts_of(pairs):
    return [Result(expected, found, float(expected == found), 0.9) for expected, found in pairs]


def split_of(results, classes=(), metrics=None, names=("accuracy", "accuracy"), text="some text", id=None):
    task = SimpleNamespace(classes=list(classes), main_metric=names[0], score_name=names[1])
    examples = [Example(id or index, text, text, "", "") for index in range(len(results))]
    segments = [{"start": 0, "end": len(text), "score": 0.5, "start_b": 0, "end_b": len(text)}]
    lengths = np.arange(len(results)) + 1
    return Split(
        "dev", task, metrics or {}, examples, lengths, results, lambda some: [{"segments": segments}] * len(some)
    )


def page_of(split, folder, settings=None):
    write_report(Report("model", split.task.main_metric, History(), [split], settings or {}), folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("right", "count"), [(0, 1), (8, 10), (50, 50), (870, 1000)])
def test_right_or_wrong_scores_get_wilsons_interval(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert estimate(1.0 * (np.arange(count) < right))[1:] == pytest.approx(tuple(expected), abs=1e-6)


def test_other_scores_get_a_repeatable_bootstrap():
    scores = np.random.default_rng(1).random(400)
    found = estimate(scores)
    assert found == estimate(scores)
    assert found.high - found.low == pytest.approx(2 * 1.96 * scores.std() / 20, rel=0.1)


def test_replayed_steps_count_once_and_nulls_and_damage_are_passed_over(tmp_path):
    notes = [("start", 0, None), ("train", 2, 9), ("train", 4, 8), ("train", 6, 7)]
    notes += [("start", 2, None), ("train", 4, 3), ("train", 5, None), ("train", 8, 1)]
    lines = [json.dumps({"event": event, "step": step, "loss": loss}) for event, step, loss in notes]
    (tmp_path / "events").write_text("\n".join([*lines, "\0\0", '{"eve']))
    assert read_history(tmp_path / "events").series("train", "loss") == [(2, 9), (4, 3), (8, 1)]


@pytest.mark.parametrize("losses", [[0.0], [0.7, 0.7], [-3.0, 1e9], np.linspace(1, 0, 5000).tolist()])
def test_curves_are_thinned_and_stay_in_their_frame(losses):
    events = [{"event": "train", "step": step, "loss": loss} for step, loss in enumerate(losses, 1)]
    [chart] = charts_of(History(events), "loss")
    left, right, top, bottom = chart.frame
    assert len(chart.lines["train"]) == min(len(losses), MAX_POINTS)
    assert all(left <= x <= right and top <= y <= bottom for x, y in chart.lines["train"])


def test_many_classes_match_scikit_learn_and_fit_a_small_matrix(tmp_path):
    labels = [f"类别{index}" for index in range(119)]
    pairs = [*np.random.default_rng(0).choice(labels, (900, 2)).tolist(), *[(labels[100], labels[7])] * 30]
    split = split_of(verdicts_of(pairs), labels)
    scores, matrix = split.confusions.scores(), split.confusions.matrix()
    order = [score.label for score in scores]
    expected = precision_recall_fscore_support(*zip(*pairs, strict=True), labels=order, zero_division=0)
    found = [(score.precision or 0, score.recall or 0, score.f1, score.documents) for score in scores]
    np.testing.assert_allclose(found, np.transpose(expected))
    assert np.shape(matrix.counts) == (MATRIX_CLASSES + 1,) * 2 and np.sum(matrix.counts) == len(pairs)
    assert matrix.counts[matrix.labels.index(labels[100])][matrix.labels.index(labels[7])] >= 30
    assert "99 others" in page_of(split, tmp_path)


@pytest.mark.parametrize(
    ("expected", "found", "collapsed"),
    [
        ("ab", "aa", True),
        ("ab" * 50, "a" * 99 + "b", True),
        ("a" * 99 + "b", "a" * 100, True),
        ("a" * 99 + "b", "a" * 99 + "b", False),
        ("aa", "aa", False),
        ("aa", "bb", False),
        ("ab", "ba", False),
    ],
)
def test_collapse_means_one_predicted_class_for_several_labels(expected, found, collapsed):
    assert bool(Confusions("ab", verdicts_of(zip(expected, found, strict=True))).collapse()) == collapsed


def test_overlapping_repeated_unscored_and_unread_ranges():
    ranges = [(0, 4, 0.25), (2, 6, 0.0), (2, 6, 0.75), (7, 9, None), (0, 0, 1.0)]
    segments = [
        {"start": start, "end": end} | ({} if score is None else {"score": score}) for start, end, score in ranges
    ]
    assert excerpt_of("abcdef ghij", segments).pieces == [
        (0, 2, True, 0.25), (2, 4, True, 0.5), (4, 7, True, 0.75), (7, 9, True, None), (9, 11, False, None),
    ]  # fmt: skip
    assert excerpt_of("xyz", [{"start": 0, "end": 1, "start_b": 0, "end_b": 3}], "_b").pieces == [(0, 3, True, None)]


def test_cuts_that_nearly_coincide_make_no_piece_of_their_own():
    segments = [{"start": start, "end": end, "score": 1} for start, end in [(0, 3), (4, 9), (0, 5), (6, 9)]]
    assert [piece[:2] for piece in excerpt_of("one . two", segments).pieces] == [(0, 6), (6, 9)]


def test_a_long_text_is_cut_to_its_telling_segments_and_says_so(tmp_path):
    segments = [{"start": at, "end": at + 1000, "score": float(at == 77000)} for at in range(0, 100_000, 1000)]
    excerpt = excerpt_of("x" * 100_000, segments)
    assert excerpt.shown == MAX_CHARACTERS and excerpt.pieces[-1].start == 77000
    page = page_of(split_of(verdicts_of(["ab"]), text="\ud800" + "x" * 99_999), tmp_path)
    assert "1,600 of 100,000 characters" in page and len(page) < 20_000


def test_a_task_without_classes_whose_main_metric_is_the_loss(tmp_path):
    results = [Result("1", "2", score, 0.0) for score in (0.5, 1.0, 0.1)]
    metrics = {"documents": 3, "pearson": float("nan"), "closeness": 0.9, "loss": 2.0}
    split = split_of(results, metrics=metrics, names=("loss", "closeness"))
    assert [one.name for one in split.headlines()] == ["loss", "closeness per document", "pearson", "closeness"]
    assert [mistake.id for mistake in split.mistakes()] == [2, 0]
    page = page_of(split, tmp_path)
    assert "Confusion" not in page and ">nan<" not in page


def test_the_most_confident_mistakes_come_first_and_bands_hold_every_document():
    split = split_of([Result("a", "b", index % 2, index / 100) for index in range(100)])
    assert [mistake.id for mistake in split.mistakes()] == list(range(98, 78, -2))
    assert [band[:3] for band in split.bands()] == [(start + 1, start + 20, 20) for start in range(0, 100, 20)]


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


def test_in_a_browser_markup_in_a_document_id_or_label_stays_text(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    text, id, label = (
        "</p><script>document.title='ran'</script> 中文 &amp; {{ 1 }}",
        "<img onerror=x>",
        '" onclick="x"><u>',
    )
    split = split_of(verdicts_of([("a", label), (label, label)]), ["a", label], text=text, id=id)
    page_of(split, tmp_path, {"Task": {"labels": ["a", label]}})
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, *flags, "--dump-dom", (tmp_path / "report.html").as_uri()]
    shown = Elements(subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout)
    assert not shown.names & {"script", "img", "u", "onclick", "onerror", "src", "href"}
    assert all(part in shown.text for part in (text, id, label, "Report: model"))
