"""--head_init probe: a new head starts from a fit on the frozen encoder's vectors."""

import json
import random
from collections import Counter

import numpy as np
import pytest
import ranks
from helpers import NO_DROPOUT, assert_same_weights, events, probabilities, tensors, tiny_flags, words, write_rows
from sklearn.linear_model import LogisticRegression
from toys import toy_flags, write_lines

import ernie
from ernie.linear.vector_heads import PROBE_STRENGTH
from ernie.options import TrainOptions
from ernie.training import first_fit
from ernie.training.hyperparameters import MEASURED
from ernie.training.preparation import prepare

SILENT = dict.fromkeys(("epoch", "batch_size", "learning_rate", "ernie_config_path", "vocab_path"))
ONLY_FIT = {"learning_rate": 0, "epoch": 2}
HEAD = ("head.classifier.weight", "head.classifier.bias")


@pytest.fixture
def flags(encoder, reviews, tmp_path):
    return tiny_flags("ernie", reviews, tmp_path, **SILENT, model=encoder)


def write_topics(path, sizes, seed=0, length=10):
    """Each class draws on two words of its own."""
    generator = random.Random(seed)
    labels = [label for label, size in enumerate(sizes) for _ in range(size)]
    rows = [(n, f"c{c:02}", words(generator, length, 5 + 2 * c, 7 + 2 * c)) for n, c in enumerate(labels)]
    return write_rows(path, rows)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_head_answers_as_scikit_learn_does_on_the_embedded_documents(classes, flags, encoder, tmp_path):
    path = write_topics(tmp_path / "topics.tsv", range(3, 3 + classes))
    ernie.train(**flags | ONLY_FIT | {"train_set": path, "dev_set": None})
    ernie.embed(model=encoder, input=path, output=tmp_path / "vectors.npy")
    vectors = np.load(tmp_path / "vectors.npy").astype(np.float64)
    vectors = (vectors - vectors.mean(0)) / np.sqrt(vectors.var(0).mean())
    _, labels, texts = zip(*(line.split("\t") for line in path.read_text().splitlines()[1:]), strict=True)
    expected = (
        LogisticRegression(C=(2 if classes == 2 else 1) / (PROBE_STRENGTH * 32))
        .fit(vectors, labels)
        .predict_proba(vectors)
    )
    np.testing.assert_allclose(probabilities(ernie.load(tmp_path / "run").predict(list(texts))), expected, atol=1e-2)


def test_sixty_classes_of_eight_documents_are_learnt_where_a_random_head_fails(flags, tmp_path):
    flags |= {"train_set": write_topics(tmp_path / "train.tsv", [8] * 60), "max_steps": 20}
    flags |= {"dev_set": write_topics(tmp_path / "dev.tsv", [2] * 60, seed=1)}
    assert ernie.train(**flags)["dev"]["accuracy"] > 0.8
    assert ernie.train(**flags, head_init="random", overwrite=True)["dev"]["accuracy"] < 0.2


@pytest.mark.parametrize(
    ("task", "metric"), [("classification", "accuracy"), ("multi_label", "micro_f1"), ("regression", "pearson")]
)
def test_pairs_several_labels_and_numbers_are_fitted(task, metric, encoder, tmp_path):
    flags = toy_flags(task, "ernie", tmp_path, **SILENT | ONLY_FIT, model=encoder)
    assert ernie.train(**flags)["dev"][metric] > 0.85


def test_a_large_file_is_sampled_by_class_and_keeps_its_proportions(flags, tmp_path, monkeypatch):
    """The texts tell nothing, so the answer is each class's weighted share of the file."""
    sizes, read, layer = {"a": 180, "b": 18, "c": 2}, [], first_fit.FirstFit._layer
    path = write_lines(
        tmp_path / "a.jsonl", [{"text": "w5 w6", "label": c} for c, n in sizes.items() for _ in range(n)]
    )
    monkeypatch.setattr(first_fit, "MAX_DOCUMENTS", 12)
    monkeypatch.setattr(first_fit, "PER_CLASS", 2)
    monkeypatch.setattr(first_fit.FirstFit, "_layer", lambda *given: read.append(given[1]) or layer(*given))
    flags |= {"learning_rate": 0, "epoch": 1, "batch_size": 200, "train_set": path, "dev_set": None, "overwrite": True}
    for weights, expected in ((None, [0.9, 0.09, 0.01]), ("balanced", [1 / 3] * 3), ("a=0", [0.009, 0.892, 0.099])):
        ernie.train(**flags, class_weights=weights)
        assert probabilities(ernie.load(tmp_path / "run").predict(["w5 w6"]))[0] == pytest.approx(expected, abs=5e-3)
    assert Counter(np.searchsorted([180, 198], read[0], side="right").tolist()) == {0: 5, 1: 5, 2: 2}


@pytest.mark.parametrize("memory_len", [0, 4])
def test_it_reads_a_few_segments_of_a_few_documents_for_a_short_run(memory_len, flags, tmp_path, monkeypatch):
    segments, run = [], first_fit._FeatureEngine.run
    monkeypatch.setattr(
        first_fit._FeatureEngine, "run", lambda *given: segments.append(len(given[1].cls_index)) or run(*given)
    )
    flags |= {"train_set": write_topics(tmp_path / "a.tsv", [20, 20], length=140), "dev_set": None}
    ernie.train(**flags | {"max_steps": 1, "batch_size": 4, "memory_len": memory_len})
    assert sum(segments) == 0.6 * 4 * 10 == 4 * events(tmp_path / "run", "probe")[0]["documents"]


def test_labels_that_the_fit_never_sees_get_little(flags, tmp_path):
    path = write_topics(tmp_path / "a.tsv", [2] * 12)
    ernie.train(**flags | {"train_set": path, "dev_set": path, "fast_dev_run": True})
    assert events(tmp_path / "run", "probe")[0]["documents"] == first_fit.TRIAL_DOCUMENTS
    texts = [line.split("\t")[2] for line in path.read_text().splitlines()[1:]]
    highest = probabilities(ernie.load(tmp_path / "run").predict(texts)).max(0)
    assert (highest < 0.05).sum() == 4


def test_the_time_limit_cuts_the_fit_short(flags, tmp_path, monkeypatch):
    monkeypatch.setattr(first_fit, "CHUNK_TOKENS", 1)
    ernie.train(**flags, max_seconds=1e-9)
    assert events(tmp_path / "run", "probe")[0]["documents"] == 1 == events(tmp_path / "run", "end")[0]["step"]


@pytest.mark.slow
def test_ranks_adapters_and_freezing_leave_the_fit_the_same(flags, tmp_path):
    flags |= ONLY_FIT | {"train_set": write_topics(tmp_path / "a.tsv", [50] * 3, length=50), "dev_set": None}
    flags |= {"batch_size": 75}
    ernie.train(**flags)
    ernie.train(**flags | {"lora_rank": 2, "freeze_layers": 1, "checkpoints": tmp_path / "lora"})
    ranks.launch(2, [flags | {"checkpoints": tmp_path / "ranks"}], tmp_path)
    one, *others = ({name: tensors(tmp_path / run / "last")[name] for name in HEAD} for run in ("run", "lora", "ranks"))
    for other in others:
        assert_same_weights(one, other)


def test_a_resumed_run_does_not_fit_again_and_keeps_its_defaults(flags, tmp_path, caplog):
    flags |= NO_DROPOUT
    ernie.train(**flags | {"checkpoints": tmp_path / "whole"})
    ranks.train(flags | {"faults": {"stop_after": 2}})
    ernie.train(**flags | {"init_checkpoint": tmp_path / "run/step_2", "checkpoints": tmp_path / "other"})
    ernie.train(**flags)
    assert [len(events(tmp_path / name, "probe")) for name in ("run", "other")] == [1, 0]
    for name in ("run", "other"):
        assert_same_weights(tensors(tmp_path / name / "last"), tensors(tmp_path / "whole/last"))
    assert "with other settings" not in caplog.text


def test_a_run_that_names_no_version_of_the_defaults_keeps_a_random_head(flags, tmp_path):
    ernie.train(**flags, head_init="random", max_steps=1)
    record = json.loads((tmp_path / "run/run.json").read_text())
    del record["identity"]["--head_init"], record["identity"]["the version of the defaults"]
    (tmp_path / "run/run.json").write_text(json.dumps(record | {"finished": False}))
    with pytest.raises(ernie.InputError, match="--head_init was random and is now probe"):
        ernie.train(**flags, head_init="probe", max_steps=1)
    ernie.train(**flags, max_steps=1)
    assert [line["step"] for line in events(tmp_path / "run", "start")] == [0, 1]


def test_it_is_the_default_only_for_a_new_head_on_pretrained_weights(flags, reviews, tmp_path, caplog):
    def head_init(flags):
        return prepare(TrainOptions.parse(flags)).hyperparameters.head_init

    assert head_init(flags) == "probe"
    assert head_init(tiny_flags("ernie", reviews, tmp_path)) == "random"
    ernie.train(**toy_flags("pretraining", "ernie_doc", tmp_path, max_steps=1, dev_set=None))
    assert head_init(flags | {"model": tmp_path / "pretraining/last"}) == "random"
    ernie.train(**flags | {"model": tmp_path / "pretraining/last", "head_init": "probe", "max_steps": 1})
    assert events(tmp_path / "run", "probe") and "no effect" not in caplog.text
    assert head_init(flags | {"model": tmp_path / "run/last", "head_init": "probe"}) == "random"
    assert "--head_init has no effect" in caplog.text


@pytest.mark.parametrize(
    ("classes", "size", "epochs", "share"), [(60, 16, 2, 8**-0.5), (30, 32, 1, 0.5), (2, 400, 1, 1)]
)
def test_few_documents_a_class_get_a_longer_and_gentler_run(classes, size, epochs, share, flags, tmp_path):
    flags |= {"train_set": write_topics(tmp_path / "a.tsv", [size] * classes), "dev_set": None}
    chosen = prepare(TrainOptions.parse(flags)).hyperparameters
    assert (chosen.epoch, chosen.learning_rate) == (epochs, pytest.approx(share * MEASURED.learning_rate))
