"""What a run uses, and says that it uses, where the flags are silent."""

from dataclasses import asdict, replace

import pytest
from helpers import FIXTURES, tiny_flags, write_reviews
from toys import toy_flags

import ernie
from ernie.options import TrainOptions
from ernie.training.hyperparameters import MEASURED, ORIGINAL
from ernie.training.preparation import prepare

SILENT = {"epoch": None, "batch_size": None, "learning_rate": None, "layer_decay_ratio": None}
FULL_LENGTH = {"max_position_embeddings": 512}


def chosen(flags):
    prepared = prepare(TrainOptions.parse(flags))
    return prepared.hyperparameters, prepared.spec.reading.max_seq_len


def test_ernie_doc_keeps_the_originals(reviews, tmp_path):
    assert chosen(tiny_flags("ernie_doc", reviews, tmp_path, FULL_LENGTH, **SILENT)) == (
        replace(ORIGINAL, head_rate_ratio=1),
        512,
    )


def test_a_model_that_another_program_fine_tuned_keeps_the_originals(reviews, tmp_path):
    flags = {"model": FIXTURES / "huggingface/bert", "train_set": reviews[0], "checkpoints": tmp_path, "max_steps": 1}
    assert chosen(flags)[0] == ORIGINAL
    ernie.train(**flags)
    assert chosen(flags | {"init_checkpoint": tmp_path / "step_1"})[0] == ORIGINAL


def test_the_other_encoder_prints_what_it_chose_and_a_flag_wins(reviews, tmp_path, caplog):
    flags = tiny_flags("ernie", reviews, tmp_path, FULL_LENGTH, **SILENT)
    ernie.train(**flags | {"epoch": 2})
    assert "segments of up to 128 positions" in caplog.text and "Training for 2 epoch(s)" in caplog.text
    assert f"of {MEASURED.batch_size} documents at a peak rate of {MEASURED.learning_rate:g}" in caplog.text

    ernie.train(**flags | {"epoch": 2, "learning_rate": MEASURED.learning_rate})
    assert "has finished already" in caplog.text  # a default that is spelt out is the same run


@pytest.mark.parametrize(("documents", "epochs"), [(10, 4), (400, 2), (800, 1)])
def test_a_small_file_is_read_more_often(documents, epochs, tmp_path):
    path = write_reviews(tmp_path / "train.tsv", documents, 0)
    assert chosen(tiny_flags("ernie", (path, None), tmp_path, **SILENT))[0].epoch == epochs


def test_the_defaults_are_what_the_benchmark_chose(tmp_path):
    path = write_reviews(tmp_path / "train.tsv", 1400, 0)
    prepared = prepare(TrainOptions.parse(tiny_flags("ernie", (path, None), tmp_path, FULL_LENGTH, **SILENT)))
    used = asdict(prepared.hyperparameters) | asdict(prepared.spec.reading) | prepared.spec.task.settings()
    measured = {"max_seq_len": 128, "batch_size": 8, "learning_rate": 2e-4, "epoch": 1, "layer_decay_ratio": 1}
    assert {name: used[name] for name in measured} == measured and used["combine"] == "attention"


def test_a_wider_encoder_gets_a_lower_rate(reviews, tmp_path):
    hyperparameters, _ = chosen(tiny_flags("ernie", reviews, tmp_path, {"hidden_size": 768}, **SILENT))
    assert hyperparameters.learning_rate == pytest.approx(MEASURED.learning_rate / 2)


@pytest.mark.parametrize(
    ("task", "length"),
    [("regression", 128), ("multi_label", 128), ("classification", 512), ("span_qa", 512), ("multiple_choice", 512)],
)
def test_only_single_texts_get_short_segments(task, length, tmp_path):
    assert chosen(toy_flags(task, "ernie", tmp_path, config=FULL_LENGTH))[1] == length  # classification's are pairs
