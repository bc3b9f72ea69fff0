import csv

import pytest
from toys import read_lines, topics, write_lines

import ernie
from ernie.automl import sampling


def audited(rows, folder, **flags):
    path = write_lines(folder / "train.jsonl", rows)
    before = path.read_bytes()
    ernie.audit(train_set=path, output=folder / "audit.jsonl", **{"time_limit": 4} | flags)
    assert path.read_bytes() == before
    return read_lines(folder / "audit.jsonl")


@pytest.mark.parametrize("kind", ["one", "several", "number", "sampled", "encoder"])
def test_flipped_labels_come_first(kind, encoder, tmp_path, monkeypatch):
    rows, flipped = topics(150, signal=0.5), {5, 60, 100}
    for n, row in enumerate(rows):
        label = (n + (n in flipped)) % 3
        row["label"] = {"several": [f"c{label}", "all"], "number": 10 * label + n / 1000}.get(kind, f"c{label}")
    if kind == "sampled":
        monkeypatch.setattr(sampling, "MAX_WORDS", 90 * (sampling.MIN_COST + 1))
    found = audited(rows, tmp_path, **({"model": encoder, "time_limit": 200} if kind == "encoder" else {}))
    assert sorted(row["id"] for row in found) == sorted(row["id"] for row in rows)
    assert {row["id"] for row in found[:3]} == {f"d0-{n}" for n in flipped}
    assert [row["suspect"] for row in found[:3]] == [True] * 3 and sum(row["suspect"] for row in found) < 8
    assert kind != "one" or {row["id"]: row["suggested"] for row in found}["d0-5"] == "c2"


def test_near_duplicates_that_disagree_are_named(tmp_path, caplog):
    rows = topics(60, length=80)
    rows += [
        rows[0] | {"id": "edited", "text": rows[0]["text"].upper() + " w99", "label": "c1"},
        rows[1] | {"id": "same"},
    ]
    found = {row["id"]: row["conflicts_with"] for row in audited(rows, tmp_path) if row["conflicts_with"]}
    assert found == {"edited": ["d0-0"], "d0-0": ["edited"]} and "near-duplicate with another label" in caplog.text


def test_of_many_copies_only_the_odd_one_is_suspect(tmp_path):
    rows = topics(90, signal=0.6)
    rows += [rows[0] | {"id": f"copy{n}"} for n in range(30)] + [rows[0] | {"id": "odd", "label": "c1"}]
    assert [row["id"] for row in audited(rows, tmp_path) if row["suspect"]] == ["odd"]


def test_the_audit_never_replaces_its_input(tmp_path):
    with pytest.raises(ernie.InputError, match="would replace the input"):
        ernie.audit(train_set=(path := write_lines(tmp_path / "a.jsonl", topics(9))), output=path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    ernie.auto(train_set=write_lines(folder / "a.jsonl", topics(60, 2, signal=0.7)), checkpoints=folder, time_limit=1)
    return folder / "best"


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl"])
def test_suggestions_are_uncertain_varied_and_new_and_become_a_training_file(model, ending, tmp_path):
    """The model knows two of five topics."""
    pool = [
        row | {"text": row["text"] + '\n"a",\tb', "label": ""} for row in topics(100, 5, seed=1, signal=0.6, length=60)
    ]
    pool += [pool[2] | {"id": f"copy{n}", "text": pool[2]["text"] + f" w{n}"} for n in range(200)]
    pool[3]["label"], output = "c3", tmp_path / f"next.{ending}"
    ernie.suggest(model=model, input=write_lines(tmp_path / "pool.jsonl", pool), count=6, output=output)
    if ending == "jsonl":
        rows = read_lines(output)
    else:
        with output.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file, delimiter={"csv": ",", "tsv": "\t"}[ending]))
    texts = {row["id"]: row["text"] for row in pool}
    assert len(rows) == 6 and all(list(row) == ["id", "text", "label", "suggested"] for row in rows)
    assert all((row["text"], row["label"]) == (texts[row["id"]], "") for row in rows)
    numbers = [2 if "copy" in row["id"] else int(row["id"][3:]) for row in rows]
    assert len(set(numbers)) == 6 and 3 not in numbers and len({n % 5 for n in numbers} - {0, 1}) > 1
    assert not {n % 5 for n in numbers} & {0, 1}

    filled = [row | {"label": f"c{n % 5}"} for row, n in zip(rows, numbers, strict=True)]
    if ending == "jsonl":
        write_lines(output, filled)
    else:
        with output.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter={"csv": ",", "tsv": "\t"}[ending])
            writer.writeheader()
            writer.writerows(filled)
    [checked] = ernie.check(output, baseline_tokens=0)["files"]
    assert checked["documents"] == sum(checked["labels"].values()) == 6


def test_rows_of_the_training_file_are_passed_over_and_a_shortfall_is_said(model, tmp_path, caplog):
    rows = [{"id": row["id"], "text": row["text"]} for row in topics(8, length=60)]
    known = write_lines(tmp_path / "known.jsonl", [row | {"text": row["text"] + " w7"} for row in rows[:5]])
    output = tmp_path / "next.jsonl"
    ernie.suggest(
        model=model, input=write_lines(tmp_path / "pool.jsonl", rows), train_set=known, count=5, output=output
    )
    assert sorted(row["id"] for row in read_lines(output)) == ["d0-5", "d0-6", "d0-7"] and "Only 3 rows" in caplog.text
