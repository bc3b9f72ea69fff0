"""The Dockerfile and the wheel of an export. scripts/test_install.sh carries out the Dockerfile's steps."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata

import httpx
import numpy as np
import pytest
from agreements import agreements, write_sheet
from helpers import CHECKOUT, FIXTURES, environment
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from toys import assert_alike, topics, write_lines

import ernie
from ernie.automl.learners import (
    ColumnTrees,
    FieldEncoder,
    FieldWords,
    FrozenEncoder,
    LinearColumns,
    WordsAndCharacters,
)
from ernie.cli import main
from ernie.inference.export import dockerfile, serving_wheel

pytest.importorskip("uvicorn")

STORED = FIXTURES / "stored/format_2/models"
NEVER_SERVING = {"huggingface_hub", "llvmlite", "numba", "onnx", "paddle", "paddle2onnx", "sklearn"}
LEAN_ERNIE = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
from ernie import cli
assert ".whl" in cli.__file__
sys.exit(cli.main(sys.argv[2:]))
"""


def wheel_of(export):
    [wheel] = export.glob("*.whl")
    return wheel


def distribution_of(export):
    [found] = metadata.distributions(path=[str(wheel_of(export))])
    return found


def required(distribution, extra=""):
    requirements = map(Requirement, distribution.requires or [])
    wanted = [one for one in requirements if not one.marker or one.marker.evaluate({"extra": extra})]
    return {canonicalize_name(one.name): one.specifier for one in wanted}


def lean_ernie(export, *arguments):
    """Starts the code in the export's wheel, where only what that wheel requires can be imported."""
    waiting, present = list(required(distribution_of(export))), {"ernie-finetune", "huggingface-hub"}
    while waiting:
        if (name := waiting.pop()) not in present:
            present.add(name)
            waiting += required(metadata.distribution(name))
    modules = metadata.packages_distributions().items()
    absent = {module for module, owners in modules if not present & set(map(canonicalize_name, owners))}
    command = [sys.executable, "-c", LEAN_ERNIE, " ".join(absent | NEVER_SERVING), *map(str, arguments)]
    env = environment(PYTHONPATH=str(wheel_of(export)))
    return subprocess.Popen(command, env=env, cwd=export, stderr=subprocess.PIPE, text=True)


def assert_served_alike(source, export, rows):
    with lean_ernie(export, "serve", "--model", export, "--port", 0) as server:
        try:
            said = ""
            while not (url := re.search(r"http://127.0.0.1:\d+", said)):
                line = server.stderr.readline()
                assert line, said
                said += line
            question = {"rows": rows, "explain": True}
            response = httpx.post(f"{url[0]}/predict", json=question, trust_env=False, timeout=60)
        finally:
            server.kill()
    assert response.status_code == 200, response.text
    assert_alike(response.json()["predictions"], ernie.load(source).predict(rows, explain=True), 0.03)


def exported_search(folder, learners, **flags):
    """A blend that keeps a member from every one of these learners, and the kinds of its members."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ernie.automl.search.LEARNERS", learners)
        patch.setattr("ernie.automl.learners.columns.TREES", 5)
        patch.setattr("ernie.automl.learners.field_encoder.MAX_EPOCHS", 1)
        patch.setattr("ernie.automl.field_problem.MIN_GAIN", -1e6)
        for limit in ("MIN_SHARE", "MIN_EXPENSIVE_SHARE", "MIN_GAIN"):
            patch.setattr(f"ernie.linear.stacking.{limit}", -np.inf)
        ernie.auto(checkpoints=folder / "run", **flags)
    ernie.export(model=folder / "run/best", output=folder / "export")
    return {member["kind"] for member in json.loads((folder / "export/config.json").read_text())["blend"].values()}


def priced(count, seed):
    rows = enumerate(topics(count, seed=seed))
    return [
        {"text": row["text"], "price": f"${n % 7 + 3 * int(row['label'][1:])}.50", "label": row["label"]}
        for n, row in rows
    ]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Of a blend without an encoder."""
    folder = tmp_path_factory.mktemp("shipped")
    train = write_lines(folder / "train.jsonl", priced(90, 0))
    learners = [WordsAndCharacters(), LinearColumns(), ColumnTrees()]
    kinds = exported_search(folder, learners, train_set=train, feature_columns="price")
    assert kinds >= {"columns", "column_trees"}
    return folder / "export"


def test_columns_trees_and_scope_are_served_with_only_what_the_wheel_requires(export):
    assert ernie.load(export).scope
    assert_served_alike(export.with_name("run"), export, priced(5, 1))


def test_so_are_the_words_and_encoders_of_an_export_from_an_earlier_release(tmp_path):
    pytest.importorskip("onnxruntime")
    old = shutil.copytree(STORED / "blend_onnx/model", tmp_path / "export")
    dockerfile.write_build_context(old, "onnx")
    assert "onnxruntime" in required(distribution_of(old))
    assert_served_alike(STORED / "blend_onnx/model", old, [{"text": row["text"]} for row in topics(3)])


@pytest.mark.slow
def test_so_are_fields(encoder, tmp_path):
    pytest.importorskip("paddle2onnx")
    flags = {"task": "fields", "train_set": write_sheet(tmp_path / "train.csv", agreements(12)), "model": encoder}
    assert exported_search(tmp_path, [FieldWords(), FieldEncoder()], **flags) == {"field_words", "field_encoder"}
    texts = [*(row["text"] for row in agreements(2, 1)), "合同金额为三百二十元，期限三年。"]
    assert_served_alike(tmp_path / "run", tmp_path / "export", [{"text": text} for text in texts])


@pytest.mark.slow
def test_so_is_a_scope_that_judges_by_an_encoders_vectors(encoder, tmp_path):
    pytest.importorskip("paddle2onnx")
    train = write_lines(tmp_path / "train.jsonl", topics(60))
    exported_search(tmp_path, [WordsAndCharacters(), FrozenEncoder()], train_set=train, model=encoder)
    assert ernie.load(tmp_path / "export").scope.vector_member == "frozen"
    assert_served_alike(tmp_path / "run", tmp_path / "export", [{"text": row["text"]} for row in topics(5, 5, 1)])


def test_the_wheel_has_the_toolkits_own_bounds_and_no_runtime_that_the_model_does_not_use(export):
    lean, whole = distribution_of(export), metadata.distribution("ernie-finetune")
    assert required(lean).items() < required(whole, "serve").items()
    assert required(whole, "serve").keys() - required(lean).keys() == set(serving_wheel.LEFT_OUT)
    assert required(lean, "documents").keys() - required(lean) == required(whole, "documents").keys() - required(whole)
    assert [script.value for script in lean.entry_points] == ["ernie.cli:main"] and "Apache" in lean.read_text(
        "LICENSE"
    )


def test_a_requirement_keeps_its_other_markers():
    declared = [
        'a>=1; os_name == "nt"',
        'b; (os_name == "nt") and extra == "serve"',
        "Scikit_Learn",
        'c; extra == "dev"',
    ]
    assert serving_wheel.serving_requirements(declared, None) == ['a>=1; os_name == "nt"', 'b; (os_name == "nt")']


def test_the_context_holds_what_the_dockerfile_copies_and_nothing_of_this_machine(export):
    text = (export / "Dockerfile").read_text()
    copied = [name for line in re.findall(r"(?m)^COPY (?:--\S+ )?(.*) \S+$", text) for name in line.split()]
    assert sorted([*copied, "Dockerfile"]) == sorted(path.name for path in export.iterdir())
    assert re.search(r'(?s)\nUSER [1-9].*\nHEALTHCHECK .*\nCMD .*"--host", "0.0.0.0"', text)
    with zipfile.ZipFile(wheel_of(export)) as wheel:
        about = "".join(wheel.read(name).decode() for name in wheel.namelist() if name.endswith(("METADATA", "RECORD")))
        assert {"ernie/report/templates/report.html", "ernie/configs/tiny/ernie_config.json"} < set(wheel.namelist())
    for place in (CHECKOUT, export, sys.prefix, "://", "__pycache__"):
        assert str(place) not in text + about


def test_overwriting_gives_the_same_files_until_the_code_changes(export, tmp_path, monkeypatch):
    again = shutil.copytree(export, tmp_path / "again")
    ernie.export(model=export.with_name("run"), output=again, overwrite=True)
    assert [path.read_bytes() for path in sorted(again.iterdir())] == [
        one.read_bytes() for one in sorted(export.iterdir())
    ]
    monkeypatch.setattr(serving_wheel, "PACKAGES", ("ernie", "reader"))
    ernie.export(model=export.with_name("run"), output=again, overwrite=True)
    assert distribution_of(again).version != distribution_of(export).version


def test_a_checkout_that_pip_has_not_installed_still_exports(export, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(dockerfile, "DISTRIBUTION", "not-installed")
    ernie.export(model=export.with_name("run"), output=tmp_path / "bare")
    assert "has no Dockerfile" in caplog.text and not (tmp_path / "bare/Dockerfile").exists()
    assert ernie.load(tmp_path / "bare").predict(priced(3, 1)) == ernie.load(export).predict(priced(3, 1))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("eval --model . --input ../train.jsonl", "needs scikit-learn"),
        ("serve --model mistyped --port 0", "mistyped: no such file or folder"),
    ],
)
def test_what_needs_a_package_that_was_left_out_gets_one_message(export, command, cause):
    with lean_ernie(export, *command.split()) as process:
        [message] = process.stderr
    assert process.returncode == 2 and message.startswith("error: ") and cause in message


def test_so_does_any_other_missing_package(export, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "sklearn.metrics", None)
    assert main(["eval", "--model", str(export), "--input", str(export.with_name("train.jsonl"))]) == 2
    assert "error: This needs sklearn.metrics, which is not installed." in capsys.readouterr().err
