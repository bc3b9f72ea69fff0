"""The review's decisions, queues and learners, without a server."""

import csv
import errno
import random
import time

import pytest
from toys import read_lines, topics, write_lines

import ernie
from ernie.reviewing.adviser import Adviser
from ernie.reviewing.decisions import DecisionFile
from ernie.reviewing.desk import Conflict, Desk, NotSaved
from ernie.reviewing.jobs import Jobs
from ernie.reviewing.material import read_material
from ernie.reviewing.options import ReviewOptions
from ernie.reviewing.sheet import write_sheet
from ernie.tasks.classification import Classification
from ernie.tasks.fields import Fields
from ernie.tasks.multi_label import MultiLabel
from reader import ReadOptions, read_records

NAMES = [{"label": f"c{number}", "description": f"w{5 + 4 * number}"} for number in range(3)]


class Review:
    """A desk and its adviser in one process."""

    def __init__(self, folder, rows=None, names=NAMES, output="decisions.jsonl", **flags):
        if rows is not None:
            write_lines(folder / "input.jsonl", rows)
        label_names = names and write_lines(folder / "names.jsonl", names)
        paths = {"input": folder / "input.jsonl", "output": folder / output, "label_names": label_names}
        self.options = ReviewOptions.parse({"encoder": "none"} | paths | flags)
        self.material, self.output = read_material(self.options), folder / output
        self.desk = Desk(self.material, DecisionFile(self.output, self.material), folder / "skipped.json")
        self.material, self.adviser = self.desk.material, None

    def catch_up(self):
        self.adviser = self.adviser or Adviser(self.material, self.options)
        self.adviser.learn(self.desk.progress)
        while self.adviser.read_on(self.desk.progress):
            self.adviser.learn(self.desk.progress)
        self.desk.advice = self.adviser.advice(self.desk.progress)
        return self.desk.advice

    def answer(self, count, truth, queue="teach", learn_every=10):
        for turn in range(count):
            if turn % learn_every == 0:
                self.catch_up()
            number = self.desk.next(queue, "tab")
            self.desk.decide(number, truth(self.material.documents[number]), None)
        return self.catch_up()

    def sheet(self):
        self.catch_up()
        path = self.output.with_name("sheet.jsonl")
        write_sheet(self.desk.progress, self.adviser.proposer.stream, path, lambda _: None)
        return read_lines(path)

    def train(self):
        """What the Train button runs, in this process."""
        flags = Jobs(self.desk, self.options)._training_flags(self.desk.progress) | {"time_limit": 3}
        ernie.auto(**{name: value for name, value in flags.items() if value is not None})
        return self.options.run_folder / "best"


def unlabelled(rows):
    return [{"id": row["id"], "text": row["text"]} for row in rows]


def true_label(example):
    return f"c{int(example.id.split('-')[1]) % 3}"


@pytest.mark.parametrize("output", ["decisions.jsonl", "decisions.csv", "decisions.tsv"])
@pytest.mark.parametrize(
    ("task", "values"),
    [
        ("classification", ["c1", "=SUM(A1)", 'New, "odd"; 类', "none of these", "007"]),
        ("multi_label", [["c0", "c2"], [], ["a, b"]]),
        ("fields", [{"c0": ["Acme, Inc.", "B; C"], "c1": [], "c2": ["-5%"]}, {"c0": ["[x]"], "c1": ["07"], "c2": []}]),
    ],
)
def test_decisions_come_back_after_a_restart(task, values, output, tmp_path):
    rows = [{"id": f"-{n}", "text": f'=w{n},\t"quoted"\r\nline 😀'} for n in range(6)]
    review = Review(tmp_path, rows, output=output, task=task)
    for number, value in enumerate(values):
        review.desk.decide(number, value, None, "=Ann")
    review.desk.skip([5], True)
    again = Review(tmp_path, output=output, task=task)
    assert again.desk.progress == review.desk.progress and list(again.desk.progress.decided.values()) == values
    assert again.desk.decision(0).shown == review.desk.decision(0).shown
    for number in range(len(values)):
        again.desk.decide(number, None, again.desk.decision(number).shown["revision"])
    assert Review(tmp_path, output=output, task=task).desk.progress.decided == {}


@pytest.mark.parametrize("output", ["decisions.jsonl", "decisions.csv"])
def test_the_decisions_are_a_training_file(output, tmp_path):
    review = Review(tmp_path, unlabelled(topics(60, signal=0.6)), output=output)
    review.answer(24, true_label, learn_every=100)
    assert all(record.label == true_label(record) for record in read_records(review.output))
    metrics = ernie.auto(train_set=review.output, checkpoints=tmp_path / "run", time_limit=5, do_val=False)
    assert metrics["candidates"][-1]["documents"] == 24

    fields = Review(tmp_path, output=f"fields-{output}", task="fields")
    fields.desk.decide(0, {"c0": ["Acme, Inc.", "B"], "c1": ["x"]}, None)
    assert [one.label for one in Fields.read(str(fields.output), ReadOptions(), True)] == [
        {"c0": ["Acme, Inc.", "B"], "c1": "x", "c2": ""}
    ]
    several = Review(tmp_path, output=f"several-{output}", task="multi_label")
    for number, value in enumerate((["c0", "c1"], [])):
        several.desk.decide(number, value, None)
    assert [one.label for one in MultiLabel.read(str(several.output), ReadOptions(), True)] == [["c0", "c1"], []]


def test_a_failed_write_changes_nothing(tmp_path, monkeypatch):
    review = Review(tmp_path, unlabelled(topics(6)))
    review.desk.decide(0, "c0", None)
    before = review.output.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(NotSaved, match="No space left"):
        review.desk.decide(1, "c1", None)
    assert review.output.read_bytes() == before and review.desk.progress.decided == {0: "c0"}


def test_two_tabs_get_different_documents_and_cannot_overwrite_unawares(tmp_path):
    desk = Review(tmp_path, unlabelled(topics(6))).desk
    mine, theirs = desk.next("teach", "a"), desk.next("teach", "b")
    assert mine != theirs and desk.next("teach", "a") == mine
    first = desk.decide(mine, " C1", None)
    assert first.value == "c1" and desk.decide(mine, "c1", None) == first  # a request that was sent again
    with pytest.raises(Conflict) as conflict:
        desk.decide(mine, "c2", None)
    assert desk.decide(mine, "c2", conflict.value.present.shown["revision"]).value == "c2"


def test_edits_to_the_file_and_decisions_on_documents_that_left_are_kept(tmp_path):
    rows = unlabelled(topics(6))
    review = Review(tmp_path, rows)
    review.desk.decide(0, "c0", None)
    write_lines(review.output, [row | {"label": "c2", "note": "checked"} for row in read_lines(review.output)])
    review.desk.decide(1, "c1", None)
    gone = review.material.documents[0].id
    Review(tmp_path, [row for row in rows if row["id"] != gone]).desk.decide(3, "c1", None)
    assert [(row["label"], row["note"]) for row in read_lines(review.output)] == [
        ("c2", "checked"),
        ("c1", None),
        ("c1", None),
    ]


def test_a_file_that_is_not_ours_is_left_alone(tmp_path):
    write_lines(tmp_path / "decisions.jsonl", topics(3))
    with pytest.raises(ernie.InputError, match="did not write this file"):
        Review(tmp_path, unlabelled(topics(6)))


def test_it_learns_from_names_and_decisions_and_scores_on_a_quarter_that_it_never_learns(tmp_path):
    review = Review(tmp_path, unlabelled(topics(300, length=150, signal=0.15)))
    advice = review.answer(40, true_label)
    progress = review.desk.progress
    assert progress.scored == list(range(10)) and not progress.learnt.keys() & set(progress.scored)
    assert advice.score["documents"] == 10 and advice.score["low"] < 0.75 < advice.score["value"]
    right = [one["value"] == true_label(review.material.documents[n]) for n, one in advice.proposals.items()]
    assert len(right) >= 40 and sum(right) > 0.8 * len(right)
    proposal = advice.proposals[advice.queues["teach"][0]]
    assert proposal["evidence"][proposal["value"]][0].keys() == {"start", "end"}


def test_random_labels_get_a_score_at_chance(tmp_path):
    generator = random.Random(0)
    review = Review(tmp_path, unlabelled(topics(300, signal=0)))
    score = review.answer(240, lambda _: f"c{generator.randrange(3)}", learn_every=80).score
    assert score["documents"] == 60 and score["low"] < 1 / 3 < score["high"] < 0.65


def test_a_new_class_is_learnt_and_proposed(tmp_path):
    review = Review(tmp_path, unlabelled(topics(120, signal=0.6)), NAMES[:2])
    advice = review.answer(20, true_label, learn_every=4)
    assert list(review.desk.names) == ["c0", "c1", "c2"] and advice.score["value"] == 1


def test_the_encoder_joins_once_it_has_read_the_documents(encoder, tmp_path):
    review = Review(tmp_path, unlabelled(topics(45, signal=0.6)), encoder=encoder)
    advice = review.answer(20, true_label)
    assert (advice.state, advice.done, advice.score["value"]) == ("ready", 45, 1)
    assert review.adviser.proposer.quick.models[1].weights.any()


def test_a_model_proposes_and_what_it_does_not_accept_is_a_queue(tmp_path):
    train = write_lines(tmp_path / "train.jsonl", topics(300, seed=1, signal=0.5))
    ernie.auto(train_set=train, checkpoints=tmp_path / "run", time_limit=5, target_precision=0.9)
    rows = [*unlabelled(topics(60, signal=0.5)), {"id": "odd-0", "text": "xqzt vbnm"}]
    review = Review(tmp_path, rows, None, model=tmp_path / "run/best")
    answers = ernie.load(tmp_path / "run").predict([row["text"] for row in rows])
    queue = review.catch_up().queues["unaccepted"]
    assert {review.material.documents[number].id for number in queue} == {
        row["id"] for row, answer in zip(rows, answers, strict=True) if not answer["accepted"]
    }
    assert review.desk.queues == ["teach", "unaccepted"] and review.desk.proposal(queue[0])["accepted"] is False
    assert review.answer(40, true_label).score["value"] >= 0.9


def invoices(count):
    generator, made_up = random.Random(0), ["Alder", "Birch", "Cedar", "Dogwood", "Elm", "Fir", "Gorse", "Hazel"]
    for number in range(count):
        seller, total = (
            f"{generator.choice(made_up)} {generator.choice(made_up)}wood Ltd",
            generator.randrange(100, 999),
        )
        filler = " ".join(generator.sample([f"item{n}" for n in range(200)], 30))
        text = f"Invoice {7000 + number} from {seller} , for {filler}. Total due: {total}.50 within 30 days."
        yield {"id": f"i{number}", "text": text}, {"seller": [seller], "total": [f"{total}.50"], "notes": []}


def test_fields_are_learnt_from_their_names_alone_and_fill_the_sheet(tmp_path):
    pairs = list(invoices(40))
    truth = {row["id"]: value for row, value in pairs}
    review = Review(tmp_path, [row for row, _ in pairs], None, task="fields", label_column="seller,total,notes")
    assert review.catch_up().proposals == {}
    advice = review.answer(20, lambda example: truth[example.id])
    assert advice.score["metric"] == "micro_f1" and advice.score["value"] > 0.8
    sheet = review.sheet()
    assert {row["notes.source"] for row in sheet} == {"person", ""}  # no model has learnt that field
    assert [row["id"] for row in sheet] == list(truth) and sum(row["total.source"] == "person" for row in sheet) == 20
    assert (
        sum(
            [row["total"]] == [truth[row["id"]]["total"][0].rstrip("0")]
            for row in sheet
            if row["total.source"] == "model"
        )
        > 15
    )


def test_the_sheet_says_whose_each_answer_is_and_copies_share_one(tmp_path):
    rows = [row | {"label": row["label"].upper() * (n < 3)} for n, row in enumerate(topics(30, signal=0.6))]
    review = Review(tmp_path, [*rows, rows[-1] | {"id": "copy"}])
    number = next(n for n, one in enumerate(review.material.documents) if one.id == rows[-1]["id"])
    review.desk.decide(number, "c0", None)
    sheet = review.sheet()
    assert [row["source"] for row in sheet] == ["input"] * 3 + ["model"] * 26 + ["person"] * 2
    assert [row["label"] for row in sheet[:3] + sheet[-2:]] == ["c0", "c1", "c2", "c0", "c0"]


def test_a_tab_that_has_gone_gives_its_document_back(tmp_path, monkeypatch):
    desk = Review(tmp_path, unlabelled(topics(1))).desk
    assert (desk.next("teach", "a"), desk.next("teach", "b")) == (0, None)
    monkeypatch.setattr(time, "monotonic", lambda later=time.monotonic() + 1000: later)  # noqa: B008
    assert desk.next("teach", "b") == 0


def test_reviewers_who_agree_unawares_cannot_undo_each_other(tmp_path):
    desk = Review(tmp_path, unlabelled(topics(6))).desk
    first = desk.decide(0, "c1", None, tab="a")
    assert desk.decide(0, "c1", None, tab="a") == first
    assert desk.decide(0, "c1", None, tab="b").tabs == ("a", "b")
    with pytest.raises(Conflict):
        desk.decide(0, None, first.shown["revision"], tab="a")


def test_what_a_spreadsheet_would_run_is_trained_on_as_it_was_decided(tmp_path):
    review = Review(tmp_path, unlabelled(topics(6)), output="classes.csv")
    review.desk.decide(0, "+ve", None)
    assert [one.label for one in Classification.read(str(review.output), ReadOptions(), True)] == ["+ve"]

    flags = {"names": [{"label": "change"}, {"label": "@home"}], "task": "fields", "output": "fields.csv"}
    Review(tmp_path, **flags).desk.decide(0, value := {"change": ["-5%"], "@home": ["=x"]}, None)
    assert Review(tmp_path, **flags).desk.progress.decided == {0: value}
    assert next(Fields.read(str(tmp_path / "fields.csv"), ReadOptions(), True)).label["change"] == ["-5%"]


def test_a_file_that_excel_saved_again_is_taken_up_and_a_damaged_one_is_left_alone(tmp_path):
    review = Review(tmp_path, unlabelled(topics(6)), output="decisions.csv", task="multi_label")
    for number in range(2):
        review.desk.decide(number, ["c0"], None)
    header, first, second = csv.reader(review.output.read_text("utf-8-sig").splitlines())
    first[header.index("label")] = "C2, c1 "
    with review.output.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(row[::-1] for row in (header, second, first))
    assert review.desk.past("c2") == [0] and review.desk.progress.decided == {0: ["c1", "c2"], 1: ["c0"]}

    review.output.write_bytes(damaged := review.output.read_bytes() + b"a;b\r\n")
    with pytest.raises(ernie.InputError, match="line 4"):
        review.desk.decide(2, [], None)
    assert review.output.read_bytes() == damaged


def test_a_model_is_not_scored_on_decisions_that_are_older_than_it(tmp_path):
    generator = random.Random(0)
    review = Review(tmp_path, unlabelled(topics(120, signal=0)))
    for number in range(36):  # too few for a dev set, so the model learns them all by heart
        review.desk.decide(number, f"c{generator.randrange(3)}", None)
    again = Review(tmp_path, model=review.train())
    assert again.catch_up().score is None
    again.answer(20, true_label)
    assert again.desk.progress.scored == [36, 37, 38, 39, 40]
    assert Review(tmp_path, model=again.options.model).desk.progress.scored == again.desk.progress.scored

    assert Jobs(again.desk, again.options).training_job.state == "done"
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/report.html").touch()
    other = Review(tmp_path, checkpoints=tmp_path / "mine")
    assert Jobs(other.desk, other.options).trained_model is None
    with pytest.raises(ernie.InputError, match="Train button would replace"):
        ernie.review(input=other.options.input, output=other.output, checkpoints=tmp_path / "mine", port=0)


@pytest.mark.parametrize("task", ["multi_label", "classification"])
def test_a_model_alone_answers_as_it_does_elsewhere_and_accepts_only_its_own_answers(task, tmp_path):
    def label(number):
        return [f"c{number % 3}"] if task == "multi_label" else ["a > x", "a > y", "b > z"][number % 3]

    def rows(count, seed):
        return [row | {"source": f"s{n % 2}"} for n, row in enumerate(unlabelled(topics(count, seed=seed, signal=0.2)))]

    train = write_lines(tmp_path / "train.jsonl", [row | {"label": label(n)} for n, row in enumerate(rows(240, 1))])
    flags = {"task": task, "feature_columns": "source", "target_precision": 0.8, "time_limit": 4}
    flags |= {} if task == "multi_label" else {"hierarchy_separator": " > "}
    ernie.auto(train_set=train, checkpoints=tmp_path / "run", **flags)
    answers = {one["id"]: one for one in ernie.load(tmp_path / "run").predict(rows(70, 0))}
    review = Review(tmp_path, rows(70, 0), None, model=tmp_path / "run")
    for number, proposal in review.catch_up().proposals.items():
        answer = answers[review.material.documents[number].id]
        assert proposal["value"] == answer.get("label", answer.get("labels"))
        shown = {one["label"]: one["probability"] for one in proposal["options"]}
        assert shown == pytest.approx(answer["probabilities"], abs=1e-4)
        assert [one["accepted"] for one in proposal.get("path", ())] == [
            one["accepted"] for one in answer.get("path", ())
        ]

    before = {row["id"]: row["label"] for row in review.sheet()}
    review.desk.decide(69, ["new"] if task == "multi_label" else "new", None)
    assert all(row["label"] == before[row["id"]] for row in review.sheet() if row["source"] == "model")

    review.answer(40, lambda example: label(int(example.id.split("-")[1]) + 1), learn_every=40)  # against the model
    sheet = [row for row in review.sheet() if row["source"] == "model"]
    changed = [
        row for row in sheet if [row["label"]] != answers[row["id"]].get("labels", [answers[row["id"]].get("label")])
    ]
    assert changed and not any(row["accepted"] for row in changed if ";" not in row["label"])
    assert {row["input.source"] for row in sheet} == {"s0", "s1"}


def test_dates_whose_order_nothing_settles_are_learnt_as_they_are_written(tmp_path):
    dates = [f"0{1 + n % 4}/0{5 + n % 5}/20{10 + n}" for n in range(12)]
    rows = [{"id": n, "text": f"Order w{n} is due on {date} at our gate w{9 * n}."} for n, date in enumerate(dates)]
    review = Review(tmp_path, rows, [{"label": "due, at last"}, {"label": "notes"}], task="fields")
    advice = review.answer(8, lambda example: {"due, at last": [dates[int(example.id)]]})
    number, proposal = next(iter(advice.proposals.items()))
    assert proposal["value"]["due, at last"] == [dates[int(review.material.documents[number].id)]]
    [answer] = ernie.load(review.train()).predict([rows[0]["text"]])
    assert answer["fields"]["due, at last"][0]["value"] == dates[0]


def test_a_sheets_cells_are_split_as_training_splits_them(tmp_path):
    pairs = [("Alder Ltd", "Birch, Inc."), ("Cedar Ltd", "Elm Ltd"), ("Fir Ltd", "Gorse Ltd"), ("Oak Ltd", "Yew Ltd")]
    rows = [{"text": f"{one} sells to {other} today.", "parties, all": f"{one} | {other}"} for one, other in pairs]
    material = Review(tmp_path, rows, None, task="fields", label_column="parties, all").material
    assert list(material.names) == ["parties, all"]
    assert sorted(tuple(value["parties, all"]) for value in material.given.values()) == pairs


def test_copies_with_different_labels_are_named(tmp_path, caplog):
    rows = topics(6)
    review = Review(tmp_path, [*rows, rows[0] | {"label": "c1"}])
    assert "line 7: an earlier row has this text with another label" in caplog.text
    assert review.sheet()[0]["label"] == "c0"
