"""Every command, on a sheet of values."""

import json
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from agreements import FIELDS, agreements, read_sheet, write_sheet
from helpers import CHECKOUT
from toys import assert_alike, write_lines

import ernie
from ernie.automl.budget import Budget
from ernie.automl.data import arrange
from ernie.automl.learners.field_encoder import FieldEncoder
from ernie.automl.learners.field_words import FieldWords
from ernie.cli import main
from ernie.options import TrainOptions
from ernie.tasks import Example
from ernie.tasks.fields import Fields
from reader.documents.pages import PagedText
from tokenization.errors import InputError


def offline(*_):
    raise InputError("Nothing can be downloaded.")


@pytest.fixture(autouse=True)
def no_encoder(monkeypatch):
    monkeypatch.setattr("ernie.automl.encoders.fetch_encoder", offline)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A finished run with the linear learner alone, and its metrics."""
    folder = tmp_path_factory.mktemp("fields")
    train, dev = (write_sheet(folder / f"{seed}.csv", agreements(count, seed)) for seed, count in enumerate((90, 30)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ernie.automl.encoders.fetch_encoder", offline)
        flags = {"train_set": train, "dev_set": dev, "checkpoints": folder / "run", "target_precision": 0.9}
        return folder, ernie.auto(task="fields", **flags)["dev"]


def test_it_learns_every_type_and_the_stored_model_scores_as_reported(run):
    folder, metrics = run
    assert list(metrics["fields"]) == FIELDS and min(own["f1"] for own in metrics["fields"].values()) > 0.9
    assert metrics["coverage"] > 0.8 and metrics["accepted_precision"] >= 0.9
    assert_alike(ernie.evaluate(model=folder / "run", input=folder / "1.csv"), metrics)
    report = (folder / "run/report.html").read_text()
    assert all(name in report for name in FIELDS) and "lookup" in report.lower()


def test_a_value_has_its_passage_and_page_and_a_blank_its_probability(run):
    row = next(row for row in agreements(20, 2) if row["term"] == "N/A")
    cut = row["text"].index("The buyer")
    model = ernie.load(run[0] / "run")
    [answer] = model.stream([Example(0, PagedText.of_pages([row["text"][:cut], row["text"][cut:]]), None, None, "")])
    [fee], [signed], [risk] = (answer["fields"][name] for name in ("fee", "signed", "risk"))
    assert (fee["value"], fee["text"], fee["page"]) == (row["fee"], f"${int(row['fee']):,}.00", 2)
    assert (signed["value"], signed["page"]) == (row["signed"], 1)
    assert row["text"][signed["start"] : signed["end"]] == signed["text"]
    assert risk["value"] == row["risk"] and "text" not in risk
    assert answer["fields"]["term"] == [] and answer["empty"]["term"]["probability"] > 0.8


def test_odd_documents_are_answered_each_as_if_alone(run):
    model, texts = ernie.load(run[0] / "run"), ["?", "一", agreements(1, 3)[0]["text"], "9" * 5000]
    together = model.predict(texts)
    assert_alike([model.predict([text])[0] | {"id": n} for n, text in enumerate(texts)], together)
    assert not together[0]["fields"]["fee"] and together[2]["fields"]["fee"]


def test_tables_have_the_sheets_shape_and_texts_stay_texts(run, tmp_path):
    from openpyxl import load_workbook

    rows = agreements(3, 4)
    inbox = write_lines(
        tmp_path / "inbox.jsonl", [{"id": f"={n}+1", "text": row["text"]} for n, row in enumerate(rows)]
    )
    for name in ("out.csv", "out.xlsx"):
        ernie.predict(model=run[0] / "run", input=inbox, output=tmp_path / name)
    table, cells = read_sheet(tmp_path / "out.csv"), list(load_workbook(tmp_path / "out.xlsx").active.rows)
    details = [f"{name}.{detail}" for name in FIELDS for detail in ("probability", "accepted", "page", "text")]
    assert list(table[0]) == [cell.value for cell in cells[0]] == ["id", *FIELDS, *details]
    assert [row["signed"] for row in table] == [row[2].value for row in cells[1:]] == [row["signed"] for row in rows]
    assert (cells[1][0].value, cells[1][0].data_type) == ("=0+1", "s") and not table[0]["id"].startswith("=")


def test_an_export_and_the_server_answer_as_the_model_does(run, tmp_path):
    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient

    from ernie.inference.serving.app import build_app
    from ernie.inference.serving.options import ServerOptions

    texts, model = [row["text"] for row in agreements(3, 5)], ernie.load(run[0] / "run")
    ernie.export(model=run[0] / "run", output=tmp_path / "export")
    assert_alike(ernie.load(tmp_path / "export").predict(texts), model.predict(texts))
    with ThreadPoolExecutor(1) as thread, TestClient(build_app(model, thread, ServerOptions())) as client:
        assert_alike(client.post("/predict", json={"texts": texts}).json()["predictions"], model.predict(texts))


def test_suggest_writes_a_sheet_to_fill_in_with_the_strange_document_first(run, tmp_path):
    rows = [{"id": row["id"], "text": row["text"]} for row in agreements(12, 6)]
    rows.append(
        {"id": "odd", "text": "Made between Foo and Bar. A fee of 12 or a fee of 13, on 1 May 2020 or 2 May 2020."}
    )
    ernie.suggest(
        model=run[0] / "run", input=write_lines(tmp_path / "a.jsonl", rows), output=tmp_path / "b.csv", count=3
    )
    table = read_sheet(tmp_path / "b.csv")
    assert list(table[0]) == ["id", "text", *FIELDS] and "odd" in [row["id"] for row in table]


def test_check_lists_types_and_the_values_that_it_did_not_find(tmp_path, capsys):
    rows = agreements(20)
    rows[4]["fee"] = "777777"
    main(["check", str(write_sheet(tmp_path / "a.csv", rows)), "--task", "fields"])
    printed = capsys.readouterr().out
    assert re.search(r"number +20 +20 +95.0% +'fee'", printed) and re.search(r"line 6.*777777", printed)


def test_audit_ranks_the_wrong_cells_first(tmp_path):
    rows = agreements(40)
    rows[3]["fee"], rows[7]["signed"] = re.search(r"deposit of \$(\d+)", rows[3]["text"])[1], ""
    ernie.audit(task="fields", train_set=write_sheet(tmp_path / "a.csv", rows), output=tmp_path / "b.csv")
    first = read_sheet(tmp_path / "b.csv")[:2]
    assert {(row["id"], row["field"], row["suspect"]) for row in first} == {
        ("a3", "fee", "True"),
        ("a7", "signed", "True"),
    }


def test_random_values_score_at_chance_though_every_document_has_copies(tmp_path):
    generator, rows = random.Random(0), []
    for _ in range(40):
        numbers = generator.sample(range(100, 9999), 8)
        text, value = " ".join(f"item {number} listed" for number in numbers), generator.choice(numbers)
        rows += [{"text": f"{text} copy {copy}", "value": value} for copy in "abc"]
    flags = {"train_set": write_lines(tmp_path / "a.jsonl", rows), "checkpoints": tmp_path / "run", "dev_fraction": 0.3}
    metrics = ernie.auto(task="fields", target_precision=0.9, **flags)["dev"]
    assert metrics["micro_f1"] < 0.4 and metrics["coverage"] == 0


def test_chinese(tmp_path):
    generator, rows = random.Random(0), []
    for _ in range(40):
        buyer, seller = (
            "".join(generator.sample("华泰中信东方国联海通招商光大长城", 3)) + "有限公司" for _ in range(2)
        )
        month, amount = generator.randrange(1, 13), generator.randrange(10, 9000)
        text = f"{seller}公告，收购方{buyer}于2019年{month}月5日支付{amount}万元。"
        rows.append({"text": text, "收购方": buyer, "日期": f"2019-{month:02}-05", "金额": amount * 10_000})
    train, dev = write_lines(tmp_path / "a.jsonl", rows[:30]), write_lines(tmp_path / "b.jsonl", rows[30:])
    assert (
        ernie.auto(task="fields", train_set=train, dev_set=dev, checkpoints=tmp_path / "run")["dev"]["micro_f1"] > 0.9
    )


def test_a_blend_with_the_encoder_is_stored_and_scored_as_reported(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("ernie.automl.field_problem.MIN_GAIN", -1e6)
    monkeypatch.setattr("ernie.automl.learners.field_encoder.MAX_EPOCHS", 1)
    train, dev = (write_sheet(tmp_path / f"{seed}.csv", agreements(12, seed)) for seed in (0, 1))
    metrics = ernie.auto(task="fields", train_set=train, dev_set=dev, model=encoder, checkpoints=tmp_path / "run")
    assert list(ernie.load(tmp_path / "run").members) == ["values", "tagger"] and metrics["dev"]["micro_f1"] > 0.7
    assert_alike(ernie.evaluate(model=tmp_path / "run", input=dev), metrics["dev"])
    assert json.loads((tmp_path / "run/metrics.json").read_text())["dev"]["micro_f1"] == metrics["dev"]["micro_f1"]


def test_the_encoders_deadline_holds(encoder, tmp_path, monkeypatch):
    """On a clock that only the encoder's tokens move."""
    from ernie.models.nn.model import Model

    clock, pack = [0.0], Model.pack

    def charged(model, batch, *others, **named):
        clock[0] += batch.mask.sum() / 50 * (2.6 if model.training else 1)
        return pack(model, batch, *others, **named)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(Model, "pack", charged)
    monkeypatch.setattr("ernie.automl.learners.field_encoder.MIN_TOKENS", 500)
    options = TrainOptions(model=str(encoder))
    examples = list(Fields.read(str(write_sheet(tmp_path / "a.csv", agreements(12))), options.read_options, True))
    problem = arrange(Fields, examples, options, 1e6, share=0).problem
    problem.results["values"] = FieldWords().learn(problem, Budget(1e6))
    budget = Budget(500)
    assert FieldEncoder().learn(replace(problem), budget).candidates and 250 < budget.spent <= budget.limit


def test_the_walkthrough_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sheet(tmp_path / "receipts.xlsx", agreements(40))
    (tmp_path / "inbox").mkdir()
    for row in (rows := agreements(5, 1)):
        (tmp_path / f"inbox/{row['id']}.txt").write_text(row["text"])
    walkthrough = (CHECKOUT / "docs/fields.md").read_text().split("\n## Cells")[0]
    commands = [line.split()[1:] for line in re.findall(r"```bash\n(.*?)\n```", walkthrough, re.DOTALL)]
    assert [command[0] for command in commands] == ["check", "audit", "auto", "predict"]
    assert list(map(main, commands)) == [0] * 4
    assert [row["fee"] for row in read_sheet(tmp_path / "values.csv")] == [row["fee"] for row in rows]
