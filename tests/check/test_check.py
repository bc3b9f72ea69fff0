import json
import random

import pytest
from helpers import python, words, write_reviews, write_rows

import ernie
from ernie.cli import main


def lines_by_kind(file):
    return {kind: [case["line"] for case in found["first"]] for kind, found in file["problems"].items()}


def test_every_planted_problem_is_found_at_its_line(tmp_path):
    train = write_rows(
        tmp_path / "train.tsv",
        [
            (2, "pos", "good"),
            (3, "neg", " "),
            (4, "pos", "good"),
            (5, "neg", "good"),
            (6, "", "no label"),
            (7, "neg", "x" * 32767),
            (8, "Pos", "fine"),
            (9, "neg", "😀" + "x" * 32765),
            (10, "neg", "x" * 32768),
        ],
    )
    dev = write_rows(tmp_path / "dev.tsv", [(2, "neg", "fine"), (3, "other", "new")])
    first, second = ernie.check(train, dev)["files"]
    assert (first["documents"], first["bad_rows"], first["labels"]) == (7, 2, {"neg": 4, "pos": 2, "Pos": 1})
    assert lines_by_kind(first) == {
        "empty_text": [3],
        "duplicate": [4, 5],
        "conflicting_labels": [5],
        "bad_row": [6],
        "cut_by_excel": [7, 9],
        "label_spelling": [8],
    }
    assert lines_by_kind(second) == {"overlap": [2], "conflicting_labels": [2], "unknown_label": [3]}
    assert second["problems"]["overlap"]["first"][0]["detail"] == f"same as {train}, line 8"


def test_long_lists_are_capped_and_counted(tmp_path, capsys):
    path = write_rows(tmp_path / "data.tsv", [(index, "a", " ") for index in range(25)])
    assert main(["check", str(path)]) == 0
    shown = capsys.readouterr().out
    assert "Empty texts: 25" in shown and f"{path}, line 11" in shown and "and 15 more" in shown


def test_a_model_counts_tokens_and_otherwise_they_are_an_estimate(trained, tmp_path):
    rows = [("a", words(random.Random(0), count)) for count in (10, 510, 1480)]
    path = write_rows(tmp_path / "data.tsv", [*rows, ("b", "z" * 40)], ("label", "text"))
    report = ernie.check(path, model=trained / "best", baseline_tokens=0)
    tokens = report["files"][0]["tokens"]
    assert not report["tokens_estimated"] and report["baseline"] is None
    assert (tokens["total"], tokens["longest"], tokens["documents_beyond_512"]) == (2001, 1480, 1)
    assert tokens["share_beyond_512"] == 970 / 2001
    estimate = ernie.check(path)
    assert estimate["tokens_estimated"] and estimate["files"][0]["tokens"]["total"] == 2005


def test_the_baseline_learns_from_the_first_file_or_by_cross_validation(tmp_path):
    train, dev = (write_reviews(tmp_path / f"{seed}.tsv", 40, seed, lengths=(20,)) for seed in (0, 1))
    for files in ([train, dev], [train]):
        (scores,) = ernie.check(*files)["baseline"]["scores"]
        assert (scores["path"], scores["documents"]) == (str(files[-1]), 40)
        assert (scores["tfidf"]["accuracy"], scores["majority"]["accuracy"]) == (1, 0.5)


def test_copies_do_not_flatter_cross_validation(tmp_path):
    generator = random.Random(0)
    noise = [(index, generator.choice("ab"), words(generator, 20)) for index in range(100)]
    (scores,) = ernie.check(write_rows(tmp_path / "data.tsv", noise * 4))["baseline"]["scores"]
    assert scores["documents"] == 400 and scores["interval"]["groups"] == 100 and scores["tfidf"]["accuracy"] < 0.7


def test_chinese_is_read_by_characters(tmp_path):
    generator, topics = random.Random(0), {"体育": "球队比赛冠军", "财经": "股票银行利率"}
    rows = [f"{label},{''.join(generator.choices(topics[label], k=30))}" for label in [*topics] * 15]
    path = tmp_path / "新闻.csv"
    path.write_bytes("\r\n".join(["标签,内容", *rows]).encode("gb18030"))
    report = ernie.check(path)
    assert report["files"][0]["tokens"]["median"] == 30
    assert report["baseline"]["scores"][0]["tfidf"]["accuracy"] == 1


def test_a_large_sorted_file_is_sampled_throughout_and_says_so(tmp_path):
    rows = [(index, "ab"[index // 200], f"{'xy'[index // 200]} w{index}") for index in range(400)]
    report = ernie.check(write_rows(tmp_path / "data.tsv", rows), baseline_tokens=2000)
    assert report["files"][0]["documents"] == 400
    assert "sample of 50 of 400" in report["baseline"]["notes"][0]
    assert report["baseline"]["scores"][0]["tfidf"]["accuracy"] == 1


def test_pairs_are_copies_only_if_both_texts_are(tmp_path):
    rows = [("ab"[index % 2], "same", f"{'xy'[index % 2]} w{index}") for index in range(20)]
    pairs = write_rows(tmp_path / "pairs.tsv", rows, ("label", "text_a", "text_b"))
    report = ernie.check(pairs, write_rows(tmp_path / "texts.tsv", [("same",)], ("text",)))
    assert [list(file["problems"]) for file in report["files"]] == [[], ["mixed_pairs"]]
    assert report["baseline"]["scores"][0]["tfidf"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text\none\ntwo\n", "has no labels"),
        ("text,label\none,a\ntwo,a\n", "only one label"),
        ("text,label\none,a\ntwo,b\n", "needs 5 different texts"),
        ("text,label\n!,a\n?,b\n!!,a\n??,a\n!?,a\n", "Majority class"),
        ("text,label\n" + "".join(f"t{index},0.{index}1\n" for index in range(30)), "do not look like classes"),
    ],
)
def test_data_that_no_baseline_can_learn_is_still_reported(tmp_path, capsys, content, expected):
    (tmp_path / "data.csv").write_text(content)
    assert main(["check", str(tmp_path / "data.csv")]) == 0
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("as_json", ["true", "false"])
def test_control_characters_never_reach_the_terminal(tmp_path, capsys, as_json):
    path = write_rows(tmp_path / "a\x1b[2J.tsv", [(0, "\x1b[31m\x9b\u202e红", "one"), (1, "b", "one")])
    assert main(["check", str(path), "--json", as_json, str(path)]) == 0
    shown = capsys.readouterr().out
    assert "红" in shown and shown.replace("\n", "").isprintable()
    if as_json == "true":
        assert json.loads(shown) == ernie.check(path, path)


def test_what_cannot_be_read_ends_with_status_2(reviews, tmp_path, capsys):
    train = str(reviews[0])
    for arguments, expected in [
        ([], "No file"),
        ([train, str(tmp_path / "missing.csv")], "no such file"),
        ([train, "--label_column", "lable"], "Did you mean 'label'"),
        ([train, "--jsno", "true"], "Did you mean '--json'"),
    ]:
        assert main(["check", *arguments]) == 2
        shown = capsys.readouterr()
        assert expected in shown.err and not shown.out


def test_checking_needs_no_paddle(reviews):
    script = "import sys; from ernie.cli import main; sys.exit(main(sys.argv[1:]) or 'paddle' in sys.modules)"
    done = python("-c", script, "check", *reviews, env={"HF_HUB_OFFLINE": "1"})
    assert done.returncode == 0, done.stderr
    assert "are an estimate" in done.stdout and "Baseline to beat" in done.stdout


def test_a_regressions_numbers_are_no_unknown_labels(tmp_path):
    paths = [write_rows(tmp_path / f"{part}.tsv", [(n, n + part, n + part) for n in range(30)]) for part in (0.1, 0.2)]
    assert [file["problems"] for file in ernie.check(*paths)["files"]] == [{}, {}]


def test_a_vocabulary_for_another_language_is_a_problem(encoder, reviews, tmp_path):
    path = write_rows(tmp_path / "a.tsv", [(n, "ab"[n % 2], f"这份合同的第{n}条") for n in range(6)])
    suited, other = ernie.check(reviews[0], path, model=encoder, baseline_tokens=0)["files"]
    assert "vocabulary" not in suited["problems"]
    assert other["problems"]["vocabulary"]["first"][0]["detail"] == "100% of the tokens are unknown"
