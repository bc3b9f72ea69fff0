"""Attempts to fool the scores. They use the commands alone, as a user would."""

import datetime
import json
import random

import numpy as np
import pytest
from helpers import tiny_flags, words
from toys import read_lines, topics, write_lines

import ernie


def auto(rows, folder, **flags):
    """Too short a limit for an encoder, unless the flags give another."""
    path = write_lines(folder / "train.jsonl", [{"id": n} | row for n, row in enumerate(rows)])
    return ernie.auto(train_set=path, checkpoints=folder / "run", overwrite=True, **{"time_limit": 6} | flags)


def holdout(folder):
    return [row["id"] for row in read_lines(folder / "run/dev_predictions.jsonl")]


def families(kind, count=60, size=21, length=40):
    """Random labels, and so many near-duplicates of each text."""
    generator, rows = random.Random(0), []
    for family in range(count):
        text, label = (
            words(generator, length, 0, 3000),
            generator.random() if kind == "numbers" else generator.choice("ab"),
        )
        second = {"text_b": words(generator, 10, 0, 3000)} if kind == "pairs" else {}
        for copy in range(size):
            edited = text.split()
            edited[generator.randrange(length)] = f"ref{family}x{copy}"
            rows.append({"id": f"{family}-{copy}", "text": " ".join(edited), "label": label} | second)
    return rows


def tickets(count, footers, seed=0):
    generator = random.Random(seed)
    endings = [words(generator, 120, 0, 3000) for _ in range(footers)]
    openings = {"billing": "please refund my order", "delivery": "the parcel never arrived"}
    return [
        {"text": f"{openings[label]} {words(generator, 3, 0, 3000)}\n\n{generator.choice(endings)}", "label": label}
        for label in generator.choices(list(openings), k=count)
    ]


@pytest.mark.parametrize("kind", ["texts", "pairs", "numbers"])
def test_near_duplicates_stay_together_however_many_they_are(kind, tmp_path, caplog):
    metrics = auto(
        families(kind), tmp_path, **{"task": "regression"} if kind == "numbers" else {"target_precision": 0.9}
    )
    held = [name.split("-")[0] for name in holdout(tmp_path)]
    assert len(held) == 21 * len(set(held)) and "1,260 rows are 60 independent documents" in caplog.text
    assert max(row["score"] for row in metrics["candidates"]) < (0.4 if kind == "numbers" else 0.7)
    assert metrics["intervals"]["dev"]["low"] < (0 if kind == "numbers" else 0.5) and not metrics["dev"].get("coverage")


@pytest.mark.parametrize("kind", ["short", "one side of a pair", "several labels"])
def test_looser_copies_do_not_give_a_random_label_away(kind, tmp_path):
    generator, rows = random.Random(1), families("texts", length=10 if kind == "short" else 60)
    for n, row in enumerate(rows):
        if kind == "one side of a pair":
            row |= {"text": rows[n - n % 21]["text"], "text_b": words(generator, 30, 0, 3000)}
        elif kind == "several labels":
            labels = random.Random(n // 21).sample("abcdefghijkl", 3)
            row |= {"text": f"{words(generator, 3, 0, 3000)} {row['text']}", "label": labels}
    assert auto(rows, tmp_path)["candidates"][-1]["score"] < 0.7


def test_a_precision_target_counts_a_wrong_family_as_often_as_it_occurs(tmp_path):
    def drawn(seed):
        generator, rows = random.Random(seed), topics(600, 2, seed, signal=0.5)
        for one in topics(30, 2, seed + 10, 40, 0.5):
            label = generator.choice(["c0", "c1"])
            rows += [{"text": f"{one['text']} r{seed}x{copy}", "label": label} for copy in range(21)]
        return rows

    auto(drawn(0), tmp_path, target_precision=0.95)
    fresh = ernie.evaluate(model=tmp_path / "run", input=write_lines(tmp_path / "fresh.jsonl", drawn(1)))
    assert not fresh["coverage"] or fresh["accepted_precision"] > 0.9


def test_a_text_that_every_customer_writes_does_not_join_them(tmp_path):
    rows = [row | {"customer": n % 40} for n, row in enumerate(topics(400) + [{"text": "Thanks!", "label": "c0"}] * 40)]
    assert (
        auto([row | {"id": n} for n, row in enumerate(rows)], tmp_path, group_column="customer")["dev"]["accuracy"]
        > 0.8
    )


def test_ties_in_time_leave_most_rows_to_train_on_and_recurring_texts_are_owned_up_to(tmp_path, caplog):
    rows = [row | {"year": 2023 + (n > 11)} for n, row in enumerate(topics(400))]
    assert auto(rows, tmp_path, time_column="year")["dev"]["documents"] == 60 and "the same time" in caplog.text
    rows = [(rows[n % 5] if n % 2 else row) | {"id": n, "year": n} for n, row in enumerate(rows)]
    assert auto(rows, tmp_path, time_column="year")["intervals"]["dev"]["low"] < 0.6
    assert "of the latest rows stay in training" in caplog.text


def test_train_and_check_keep_near_duplicates_together_too(tmp_path):
    path = write_lines(tmp_path / "train.jsonl", families("texts", 20))
    metrics = ernie.train(**tiny_flags("ernie", (path, None), tmp_path, dev_fraction=0.2, max_steps=1))
    held = [name.split("-")[0] for name in holdout(tmp_path)]
    assert (len(held), len(set(held))) == (84, 4) and metrics["intervals"]["dev"]["groups"] == 4
    [scores] = ernie.check(path)["baseline"]["scores"]
    assert scores["tfidf"]["accuracy"] < 0.8 and scores["interval"]["groups"] == 20


@pytest.mark.parametrize("suffix", ["", " ref{n}"])
def test_a_precision_target_holds_where_stock_texts_have_mixed_labels(suffix, tmp_path):
    stock = topics(5, seed=9, length=40, signal=0.5)

    def drawn(count, seed):
        generator, rows = random.Random(seed), topics(count, seed=seed, signal=0.3)
        for n in generator.sample(range(count), round(0.4 * count)):
            one = generator.choice(stock)
            label = f"c{generator.randrange(3)}" if generator.random() < 0.3 else one["label"]
            rows[n] = rows[n] | {"text": one["text"] + suffix.format(n=f"{seed}x{n}"), "label": label}
        return rows

    metrics = auto(drawn(1500, 1), tmp_path, target_precision=0.95)
    fresh = ernie.evaluate(model=tmp_path / "run", input=write_lines(tmp_path / "fresh.jsonl", drawn(2000, 2)))
    if suffix:  # the blend cannot set these texts apart, so it may rightly accept nothing
        assert not fresh["coverage"] or fresh["accepted_precision"] >= 0.95
    else:
        assert fresh["accepted_precision"] >= 0.95 and fresh["coverage"] > 0.4
    assert metrics["intervals"]["dev"]["low"] < fresh["accuracy"] < metrics["intervals"]["dev"]["high"]


@pytest.mark.parametrize("footers", [1, 40])
def test_a_shared_footer_makes_no_near_duplicates(footers, tmp_path):
    rows = tickets(400, footers)
    metrics, path = auto(rows, tmp_path), tmp_path / "train.jsonl"
    assert metrics["dev"]["documents"] + metrics["candidates"][-1]["documents"] == 400
    assert metrics["dev"]["accuracy"] > 0.95
    assert ernie.audit(train_set=path, output=tmp_path / "audit.jsonl", time_limit=2)["conflicting"] == 0
    pool = write_lines(tmp_path / "pool.jsonl", [{"text": row["text"]} for row in tickets(100, 1, seed=1)])
    ernie.suggest(model=tmp_path / "run", input=pool, count=10, output=tmp_path / "next.jsonl")
    assert len(read_lines(tmp_path / "next.jsonl")) == 10


def test_one_row_for_each_class_gives_a_model_but_no_score(tmp_path, caplog):
    names = [f"{verb} {noun}" for verb in ("open", "close", "move") for noun in ("account", "card", "loan", "order")]
    metrics = auto([{"text": name, "label": name.replace(" ", "_")} for name in names], tmp_path, target_precision=0.5)
    assert "dev" not in metrics and {row["score"] for row in metrics["candidates"]} == {None}
    assert "There is no score" in caplog.text and "accuracy is" not in caplog.text
    [answer] = ernie.load(tmp_path / "run").predict(["please close my loan"])
    assert (answer["label"], answer["accepted"]) == ("close_loan", False)


def test_every_score_is_that_of_the_stored_model(tmp_path):
    rows = topics(600, 2, signal=0.05)
    metrics = auto(rows, tmp_path, class_weights="c1=9")
    model, written = ernie.load(tmp_path / "run"), read_lines(tmp_path / "run/dev_predictions.jsonl")
    answers = model.predict([row["text"] for row in rows if row["id"] in holdout(tmp_path)])
    assert [one["probabilities"] for one in answers] == [pytest.approx(one["probabilities"]) for one in written]
    fresh = ernie.evaluate(model=tmp_path / "run", input=write_lines(tmp_path / "a.jsonl", topics(900, 2, 1, 24, 0.05)))
    assert metrics["candidates"][-1]["score"] == pytest.approx(fresh["accuracy"], abs=0.06)


def test_the_holdout_is_a_share_of_the_sample_and_as_hard_as_the_file(tmp_path):
    generator = random.Random(0)
    rows = [{"text": f"{words(generator, 5, 0, 5000)} r{n}", "label": "ab"[n % 10 == 0]} for n in range(30_000)]
    metrics = auto(rows, tmp_path, time_limit=1)
    assert metrics["dev"]["documents"] > 400 and metrics["baselines"]["dev"]["constant"]["accuracy"] == pytest.approx(
        0.9, abs=0.02
    )


@pytest.mark.slow
def test_sampling_keeps_every_class(tmp_path):
    auto([{"text": f"k{n // 3} x{n // 3} r{n}", "label": f"k{n // 3}"} for n in range(2700)], tmp_path, time_limit=1)
    answers = ernie.load(tmp_path / "run").predict([f"k{n} x{n}" for n in range(900)], top_k=1)
    assert sum(answer["label"] == f"k{n}" for n, answer in enumerate(answers)) > 850


def test_a_small_file_with_rare_classes_has_an_interval_that_covers_the_truth(tmp_path, caplog):
    """Half of the rows are of classes that occur once, and that no holdout can show."""
    rows = topics(16, 2, signal=0.7) + [row | {"label": row["id"]} for row in topics(16, seed=1, signal=0)]
    metrics = auto(rows, tmp_path)
    assert "50% of the rows could not be held out" in caplog.text and "too few for a verdict" in caplog.text
    assert metrics["dev"]["accuracy"] > 0.7 and metrics["intervals"]["dev"]["low"] < 0.5


def customers():
    """Each has words of its own and one random label, and writes in one month."""
    generator, rows = random.Random(0), []
    for customer in range(80):
        label, month = generator.choice("ab"), datetime.date(2010 + customer // 12, customer % 12 + 1, 1)
        for day in range(1, 28, 4):
            text = f"{words(generator, 6, 10 * customer, 10 * customer + 5)} {words(generator, 12, 1000, 4000)}"
            rows.append({"text": text, "label": label, "Customer": f"n{customer}", "sent": f"{day}/{month:%m/%Y}"})
    generator.shuffle(rows)
    return [{"id": n} | row for n, row in enumerate(rows)]


@pytest.mark.parametrize("flag", [{"group_column": "customer"}, {"time_column": "sent"}])
def test_a_group_or_time_column_gives_the_honest_figure_and_check_suggests_it(flag, tmp_path):
    rows, path = customers(), tmp_path / "train.jsonl"
    assert auto(rows, tmp_path)["dev"]["accuracy"] > 0.95
    suggested = {one["flag"]: one["column"] for one in ernie.check(path, baseline_tokens=0)["suggestions"]}
    assert suggested == {"group_column": "Customer", "time_column": "sent"}

    metrics = auto(rows, tmp_path, target_precision=0.9, **flag)
    assert metrics["candidates"][-1]["score"] < 0.72 and metrics["dev"]["coverage"] == 0
    assert ernie.check(path, **flag)["baseline"]["scores"][0]["tfidf"]["accuracy"] < 0.72
    assert ernie.audit(train_set=path, output=tmp_path / "audit.jsonl", time_limit=2, **flag)["accuracy"] < 0.72
    ernie.train(**tiny_flags("ernie", (path, None), tmp_path, dev_fraction=0.15, max_steps=1, overwrite=True, **flag))
    held = np.isin(np.arange(len(rows)), list(map(int, holdout(tmp_path))))
    numbers = np.array([int(row["Customer"][1:]) for row in rows])
    assert 70 < held.sum() < 100 and not set(numbers[held]) & set(numbers[~held])
    assert "group_column" in flag or numbers[held].min() > numbers[~held].max()


@pytest.mark.parametrize(
    ("dates", "flags", "expected"),
    [
        (["01/02/2020", "03/04/2020"], {}, "could be 2020-01-02 or 2020-02-01.*--date_order dmy or mdy"),
        (["13/02/2020", "03/14/2020"], {}, "line 2.*another order than that at .*line 1"),
        (["2020-01-02", ""], {}, "line 2: column 'sent' is empty"),
        (["2020-01-02", "soon"], {}, "'soon', which is no date"),
        (["2020-01-02", "2020-01-02"], {}, "every row has the same time"),
        (["2020-01-02", "2020-01-03"], {"time_column": "snet"}, "not among the columns.*sent"),
    ],
)
def test_a_time_column_that_is_in_doubt_is_refused(dates, flags, expected, tmp_path):
    with pytest.raises(ernie.InputError, match=expected):
        auto(
            [row | {"sent": dates[n % 2]} for n, row in enumerate(topics(20))],
            tmp_path,
            **{"time_column": "sent"} | flags,
        )


@pytest.fixture
def slow_encoder(monkeypatch):
    """A clock that only the encoder moves, by a second for each 14 tokens."""
    from ernie.models.nn.model import Model

    clock, pack = [0.0], Model.pack
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr(
        Model, "pack", lambda *given: clock.insert(0, clock[0] + given[1].mask.sum() / 16) or pack(*given)
    )
    monkeypatch.setattr("ernie.linear.stacking._select", lambda task, targets, *rest: fit(task, targets, *rest[:-1])[0])
    from ernie.linear.stacking import _fit as fit  # every member stays

    return clock


def test_an_encoder_that_was_scored_on_excerpts_is_served_on_the_same_ones(
    slow_encoder, encoder, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr("ernie.automl.cascading.MIN_DOCUMENTS", 1000)  # so that it is asked about every document
    rows = topics(60, length=140)
    auto(rows, tmp_path, model=encoder, time_limit=400)
    assert 200 < slow_encoder[0] < 400 and "no time for fine-tuning" in caplog.text
    before = slow_encoder[0]
    [answer] = ernie.load(tmp_path / "run").predict([rows[0]["text"]], explain=True)
    segments = json.loads((tmp_path / "run/best/config.json").read_text())["blend"]["frozen"]["max_segments"]
    assert slow_encoder[0] - before == segments < 10 and f"it reads {segments} segment(s)" in caplog.text
    assert answer["segments"][-1]["end"] == len(rows[0]["text"])


@pytest.mark.parametrize("lengths", [[1000] * 30, [20_000]])
def test_long_test_documents_neither_break_the_limit_nor_give_a_verdict(
    lengths, slow_encoder, encoder, tmp_path, caplog
):
    test = write_lines(tmp_path / "test.jsonl", [topics(n + 1, length=length)[n] for n, length in enumerate(lengths)])
    metrics = auto(topics(18), tmp_path, model=encoder, time_limit=400, test_set=test)
    assert slow_encoder[0] < 420 and "too few for a score" in caplog.text
    assert list(metrics["test"]) == ["documents"] and "baselines" not in metrics
