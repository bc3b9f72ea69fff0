"""`ernie drift`: its error rates by simulation, and the command on a model whose scope is known."""

import json
import random
from types import SimpleNamespace

import numpy as np
import pytest
from toys import topics, write_lines

import ernie
from ernie.cli import main
from ernie.monitoring.drift_verdict import drift_verdict, most_strangers
from ernie.monitoring.sample import DistinctSample
from ernie.tasks import Example
from ernie.tasks.classification import Classification

SUBJECTS = {
    "billing": "invoice refund charge payment receipt card price fee account balance",
    "delivery": "parcel courier tracking shipment address late driver package depot van",
    "golf": "golf swing putter fairway bunker caddie birdie tee handicap green",
    "baking": "flour yeast oven dough butter sugar knead crust loaf whisk",
}
FAMILIAR = ["billing", "delivery"]
FILLER = "the and please with about have this that from would could thanks hello today again very just when your our"


def scope_of(documents, expected=0.05):
    return SimpleNamespace(expected=expected, documents=documents, label_shares=dict.fromkeys(FAMILIAR, 0.5))


def answers_with(marked, labels=None):
    return [
        {"label": FAMILIAR[n % 2 if labels is None else labels[n]], "in_scope": not one} for n, one in enumerate(marked)
    ]


def alarms(reference, strangers, excess=0.0, documents=500):
    """In 100 draws, each with a threshold of its own from so many reference documents. 60% of strangers are marked."""
    generator, count, marked = np.random.default_rng(0), 0, int(0.05 * reference)
    for _ in range(100):
        chances = np.full(documents, np.sort(generator.random(reference))[marked] + excess)
        chances[: int(strangers * documents)] = 0.6
        answers = answers_with(generator.random(documents) < chances)
        count += drift_verdict(answers, scope_of(reference, marked / reference))["drifted"]
    return count


@pytest.mark.parametrize("reference", [10, 100, 3000])
def test_false_alarms_are_rare_even_if_the_served_scores_are_a_little_off(reference):
    assert alarms(reference, 0, excess=0.015) <= 3


def test_a_fifth_of_strangers_raises_the_alarm():
    assert alarms(500, 0.2) >= 95


def test_a_small_excess_in_a_huge_file_is_no_drift():
    assert 0.065 < most_strangers(10**6, scope_of(10**5)) / 10**6 < 0.075


def test_a_new_mix_of_labels_is_shown_but_is_no_drift():
    generator = np.random.default_rng(0)
    for share, moved in ((0.5, False), (0.8, True)):
        labels = (generator.random(500) < share).astype(int)
        found = drift_verdict(answers_with(np.zeros(500), labels), scope_of(1000))
        delivery = found["labels"]["delivery"]
        assert (found["drifted"], delivery["moved"], delivery["share"]) == (False, moved, labels.mean())


def test_a_sample_is_bounded_counts_copies_and_ignores_order():
    examples, kept = [Example(n, f"text {n % 300} " * 900, None, None, "") for n in range(600)], []
    for order in (examples, examples[::-1]):
        sample = DistinctSample(40)
        for example in order:
            sample.add(example, {"label": "a", "in_scope": True})
        kept.append([(one.example.text, one.copies, sorted(one.ids)) for one in sample.texts()])
    assert kept[0] == kept[1] and len(kept[0]) == 40
    assert all(len(text) < 5100 and copies == 2 and ids[1] == ids[0] + 300 for text, copies, ids in kept[0])


def mail(subject, count):
    generator, own = random.Random(subject), SUBJECTS[subject].split()
    texts = (generator.sample(generator.sample(own, 5) + generator.sample(FILLER.split(), 9), 14) for _ in range(count))
    return [{"id": f"{subject}-{n}", "text": " ".join(words)} for n, words in enumerate(texts)]


@pytest.fixture
def drift_of(monkeypatch, tmp_path):
    """Runs the command with a model for which a text is in scope if it has a word of a familiar subject."""
    task = Classification(FAMILIAR, "mean")

    def stream(examples, _):
        for example in examples:
            hits = [len(set(example.text.split()) & set(SUBJECTS[name].split())) for name in FAMILIAR]
            yield task.prediction(np.array(hits, float)) | {"in_scope": any(hits)}

    model = SimpleNamespace(task=task, scope=scope_of(1000), read=task.read, stream=stream)
    monkeypatch.setattr("ernie.api.load_model", lambda _: model)
    return lambda rows, **flags: ernie.drift(model="m", input=write_lines(tmp_path / "inbox.jsonl", rows), **flags)


def test_the_themes_are_the_new_subjects(drift_of, tmp_path):
    golf = [row | {"text": row["text"] + " <b>"} for row in mail("golf", 60)]
    found = drift_of(
        mail("billing", 200) + mail("delivery", 200) + golf + mail("baking", 40), report=tmp_path / "a.html"
    )
    assert list(json.loads(json.dumps(found)))[:5] == ["drifted", "out_of_scope", "expected", "labels", "themes"]
    assert found["drifted"] is True and found["out_of_scope"] == 0.2
    assert found["labels"]["billing"]["out_of_scope"] == pytest.approx(1 / 3)
    for theme, (subject, count) in zip(found["themes"], (("golf", 60), ("baking", 40)), strict=True):
        assert theme["documents"] == count and set(theme["ids"]) == {f"{subject}-{n}" for n in range(count)}
        assert len(theme["words"]) > 4 and set(theme["words"]) <= set(SUBJECTS[subject].split())
    page = (tmp_path / "a.html").read_text()
    assert "have drifted" in page and " &lt;b&gt;" in page


def test_a_flood_of_near_duplicates_is_one_document_and_one_theme(drift_of, caplog):
    flood = [{"id": n, "text": f"{SUBJECTS['golf']} {FILLER} ticket {n}"} for n in range(100)]
    found = drift_of(mail("billing", 150) + mail("delivery", 150) + flood)
    assert (found["drifted"], found["out_of_scope"], found["independent"]["documents"]) == (False, 0.25, 301)
    assert [theme["documents"] for theme in found["themes"]] == [100] and "With near-duplicates, 25.0%" in caplog.text


def test_the_counts_are_of_the_whole_file_when_the_texts_are_sampled(drift_of, monkeypatch):
    monkeypatch.setattr("ernie.monitoring.drift.MAX_TESTED", 100)
    monkeypatch.setattr("ernie.monitoring.drift.MAX_CLUSTERED", 50)
    found = drift_of(mail("billing", 300) + mail("golf", 200))
    assert (found["documents"], found["out_of_scope"], found["independent"]["documents"]) == (500, 0.4, 100)
    assert found["drifted"] and [theme["documents"] for theme in found["themes"]] == [200]


@pytest.mark.parametrize("texts", [["invoice"], ["golf"], ["?" * n for n in range(1, 30)], list(map(str, range(30)))])
def test_tiny_files_and_texts_without_words(drift_of, texts, tmp_path):
    found = drift_of([{"text": text} for text in texts], report=tmp_path / "a.html")
    assert found["documents"] == len(texts) and (len(texts) > 1 or not found["drifted"])


def test_a_trained_model_tells_new_subjects_from_more_of_the_same(fit, tmp_path):
    rows = [row | {"label": name} for name in FAMILIAR for row in mail(name, 300)]
    model, same = fit(rows[::2]), rows[1::2]
    calm, changed = (
        ernie.drift(model=model, input=write_lines(tmp_path / "a.jsonl", own))
        for own in (same, same + mail("golf", 75))
    )
    assert (calm["drifted"], changed["drifted"]) == (False, True)
    assert set(changed["themes"][0]["words"]) <= set(SUBJECTS["golf"].split())


def test_a_model_without_a_scope_is_refused_with_the_remedy(fit, tmp_path, capsys):
    model, path = fit(topics(30), out_of_scope_rate=0), write_lines(tmp_path / "a.jsonl", topics(9))
    assert main(["drift", "--model", str(model), "--input", str(path)]) == 2
    assert "Train it again with `ernie auto`" in capsys.readouterr().err
