import re
import subprocess
import sys
from importlib import import_module
from operator import attrgetter

import httpx
import pytest
from helpers import CHECKOUT, FIXTURES, environment, python, write_reviews
from toys import topics

from ernie.cli import main
from ernie.models import FAMILIES
from ernie.runtime import start_paddle
from reader import read_records

PAGES = sorted([*CHECKOUT.glob("README*.md"), *CHECKOUT.glob("docs/*.md")])


def test_the_flags_page_is_current():
    assert python(CHECKOUT / "scripts/flags_page.py").stdout == (CHECKOUT / "docs/flags.md").read_text()


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def section(page, title):
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    return text.split(f"\n## {title}\n")[1].split("\n## ")[0]


def first_column_names(text):
    return set(re.findall(r"`([\w-]+)[^`]*`", " ".join(re.findall(r"^\|([^|]*)", text, re.MULTILINE))))


def test_the_pages_that_the_code_names_exist():
    folders = [CHECKOUT / name for name in ("ernie", "reader", "tokenization", "scripts", "benchmarks")]
    sources = [path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".sh", ".html")]
    named = {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text(encoding="utf-8"))}
    assert named and [name for name in named if not (CHECKOUT / name).is_file()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    pattern = r"(?<![\w/.-])(?:ernie|reader|tokenization|scripts|benchmarks|tests)/[\w/]*(?:\.\w+)?"
    assert [name for name in re.findall(pattern, page.read_text("utf-8")) if not (CHECKOUT / name).exists()] == []


@pytest.mark.parametrize("title", ["From a file to the loss", "From a file to a blend"])
def test_the_ways_through_the_code_name_real_code(title):
    steps = re.findall(r"\| `([\w/]+)\.py` \| `([\w.]+)` \|", section("architecture.md", title))
    assert len(steps) > 4
    start_paddle()
    for path, name in steps:
        module = import_module(path.replace("/", "."))
        assert attrgetter(name)(module).__module__ == module.__name__


@pytest.mark.parametrize("package", ["ernie", "ernie.models", "reader", "tokenization"])
def test_the_api_page_lists_exactly_the_public_names(package):
    assert first_column_names(section("api.md", package)) == set(import_module(package).__all__)


def test_the_models_page_lists_every_model_type():
    listed = first_column_names(section("models.md", "Families")) - {"model_type"}
    assert listed == {name for family in FAMILIES.values() for name in family.model_types}


SCORE_DEV = """
encoder.eval()
votes = {}
for batch in reader.data_generator("dev.csv", 8, shuffle=False):
    memory = memory and memory.select(batch.memory_rows)
    hidden, memory = encoder(batch.token_ids, batch.mask, batch.type_ids, memory)
    logits = head(paddle.to_tensor((hidden.numpy() * batch.mask[:, :, None]).sum(1) / batch.mask.sum(1)[:, None]))
    for document, label, row in zip(batch.documents, batch.labels, logits.numpy()):
        votes[document] = votes.get(document, 0) + row[label] - row[1 - label]
print(sum(vote > 0 for vote in votes.values()), batch.token_ids[0].tolist().count(tokenizer.cls_id))
"""


@pytest.mark.parametrize(
    ("model", "cls_tokens"), [("reference/static", 1), ("families/distilbert", 1), ("families/t5", 0)]
)
@pytest.mark.slow
def test_the_example_loop_learns(model, cls_tokens, tmp_path):
    """In a process of its own, as a user's would be. A tiny random model needs a higher learning rate."""
    [example] = re.findall(r"```python\n(.*?)```", section("api.md", "Your own loop"), re.DOTALL)
    example = re.sub(r'name = ".*"', f"name = {str(FIXTURES / model)!r}", example).replace("1e-4", "3e-3")
    for seed, (name, count) in enumerate({"train.csv": 80, "dev.csv": 20}.items()):
        write_reviews(tmp_path / name, count, seed, lengths=(14, 30, 70))
    result = python("-c", f"import paddle; paddle.seed(0)\n{example}{SCORE_DEV}", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    right, found = map(int, result.stdout.split()[-2:])
    assert right >= 18 and found == cls_tokens


def test_the_walkthrough_runs(encoder, tmp_path, monkeypatch):
    """With a tiny encoder in place of the one that would be fetched."""
    pytest.importorskip("uvicorn")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ernie.automl.encoders.fetch_encoder", lambda *_: str(encoder))
    monkeypatch.setattr("ernie.automl.learners.tuned.FOLDS", 2)
    write_reviews(tmp_path / "tickets.csv", 80, 0, lengths=(14, 30))
    (tmp_path / "inbox.csv").write_text("\n".join(["text", *(row["text"] for row in topics(40))]))
    blocks = re.findall(r"```bash\n(.*?)```", (CHECKOUT / "docs/walkthrough.md").read_text(), re.DOTALL)
    *commands, serve = (line.split()[1:] for block in blocks for line in block.splitlines())
    assert [command[0] for command in commands] == ["check", "audit", "auto", "predict", "suggest"]
    assert list(map(main, commands)) == [0] * 5
    assert [len((tmp_path / f"{name}.csv").read_text().splitlines()) for name in ("doubts", "answers", "next")] == [
        81,
        41,
        21,
    ]
    texts, labels = zip(*((one.text, one.label) for one in read_records("tickets.csv")), strict=True)
    command = [sys.executable, "-m", "ernie", *serve[:-1], "0"]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            response = httpx.post(f"{url}/predict", json={"texts": texts}, trust_env=False, timeout=60)
        finally:
            server.kill()
    right = [
        one["label"] == label
        for one, label in zip(response.json()["predictions"], labels, strict=True)
        if one["accepted"]
    ]
    assert len(right) > 40 and all(right)
