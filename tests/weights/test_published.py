"""Baidu's files, from a loopback mirror, with the hub switched off. The tensors are random."""

import io
import pickle
import tarfile

import numpy as np
import pytest
from helpers import write_rows
from huggingface_hub import constants

import ernie
from ernie.models.loading import load_weights, read_config
from ernie.models.loading.fitting import released_config
from ernie.weights import DownloadError, english, locate

ROOT = "/paddlenlp/models/transformers/"
# As PaddleNLP 2.8.1 lists them: the weights, and the layers, width, words, positions and task rows.
MODELS = {
    "ernie-1.0-base-zh": ("ernie/ernie_v1_chn_base", 12, 768, 18000, 513, 0),
    "ernie-2.0-base-en": ("ernie_v2_base/ernie_v2_eng_base", 12, 768, 30522, 512, 0),
    "ernie-2.0-large-en": ("ernie_v2_large/ernie_v2_eng_large", 24, 1024, 30522, 512, 0),
    "ernie-3.0-xbase-zh": ("ernie_3.0/ernie_3.0_xbase_zh", 20, 1024, 40000, 2048, 16),
    "ernie-3.0-base-zh": ("ernie_3.0/ernie_3.0_base_zh", 12, 768, 40000, 2048, 3),
    "ernie-3.0-medium-zh": ("ernie_3.0/ernie_3.0_medium_zh", 6, 768, 40000, 2048, 16),
    "ernie-3.0-mini-zh": ("ernie_3.0/ernie_3.0_mini_zh", 6, 384, 40000, 2048, 16),
    "ernie-3.0-micro-zh": ("ernie_3.0/ernie_3.0_micro_zh", 4, 384, 40000, 2048, 16),
    "ernie-3.0-nano-zh": ("ernie_3.0/ernie_3.0_nano_zh", 4, 312, 40000, 2048, 16),
}


@pytest.fixture
def mirror(server, monkeypatch, tmp_path):
    monkeypatch.setenv("ERNIE_MIRROR", server.url + "/")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return server


def vocabulary(size):
    characters = map(chr, range(0x3400, 0x3400 + size - 5))
    return "\n".join(["[PAD]", "[CLS]", "[SEP]", "[MASK]", *characters, "[UNK]"]).encode()


def nano():
    tables = {"word": 40000, "position": 2048, "token_type": 4, "task_type": 16}
    shapes = {f"embeddings.{name}_embeddings.weight": (rows, 312) for name, rows in tables.items()}
    parts = {"embeddings.layer_norm": (312,), "pooler.dense": (312, 312)}
    for layer in (f"encoder.layers.{n}" for n in range(4)):
        parts |= {f"{layer}.self_attn.{name}_proj": (312, 312) for name in ("q", "k", "v", "out")}
        parts |= {f"{layer}.linear1": (312, 1248), f"{layer}.linear2": (1248, 312)}
        parts |= {f"{layer}.norm{n}": (312,) for n in (1, 2)}
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    generator = np.random.default_rng(0)
    state = {f"ernie.{name}": generator.random(shape, np.float32) / 50 for name, shape in shapes.items()}
    return pickle.dumps(state | {"StructuredToParameterName@@": {}}, protocol=4)


def test_nano_trains_and_predicts_by_name_and_loads_from_a_renamed_file(mirror, tmp_path):
    stem = ROOT + MODELS["ernie-3.0-nano-zh"][0]
    mirror.files = {f"{stem}.pdparams": nano(), f"{stem}_vocab.txt": vocabulary(39980)}
    data = write_rows(tmp_path / "news.tsv", [(0, "体育", "球队赢了"), (1, "财经", "股价上涨")])
    ernie.train(model="ernie-3.0-nano-zh", train_set=data, max_steps=1, checkpoints=tmp_path / "run")
    assert ernie.load(tmp_path / "run/best").predict(["比赛"])[0]["probabilities"].keys() == {"体育", "财经"}
    (tmp_path / "mine.pdparams").write_bytes(mirror.files[f"{stem}.pdparams"])
    assert load_weights(tmp_path / "mine.pdparams").config == read_config("ernie-3.0-nano-zh")


@pytest.mark.parametrize("name", MODELS)
def test_a_name_has_its_address_and_configuration(mirror, name):
    stem, *sizes = MODELS[name]
    words = f"{stem}_vocab.txt" if "3.0" in name else stem.split("/")[0] + "/vocab.txt"
    mirror.files = {f"{ROOT}{stem}.pdparams": b"weights", ROOT + words: b"words"}
    file = locate(name)
    assert {path for _, path, _ in mirror.requests} == mirror.files.keys()
    config = read_config(released_config({}, name, file.name))
    keys = ("num_hidden_layers", "hidden_size", "vocab_size", "max_position_embeddings", "task_type_vocab_size")
    assert [getattr(config, key) for key in keys] == sizes
    assert config.hidden_act == ("relu" if "1.0" in name else "gelu")


@pytest.mark.parametrize("name", ["ernie-doc-base-en", "ernie-doc-base-zh", "ernie-doc-large-en"])
def test_ernie_doc_is_looked_for_on_the_mirror(mirror, name):
    with pytest.raises(DownloadError, match="ERNIE_MIRROR"):
        locate(name)
    assert f"/model-{name}.tar.gz" in {path for _, path, _ in mirror.requests}


def test_an_archive_without_a_vocabulary_gets_the_published_one(mirror, static, tmp_path):
    """The tiny recorded model, with a word table of the Chinese model's size."""
    words = (static / "params/word_embedding").read_bytes()
    width = read_config(static / "ernie_config.json").hidden_size
    description = bytes([8, 5, 16, 0xE0, 0xDA, 0x01, 16, width])  # float32, [28000, width]
    table = words[:16] + len(description).to_bytes(4, "little") + description + bytes(4 * 28000 * width)
    files = {f"params/{path.name}": path.read_bytes() for path in (static / "params").iterdir()}
    files["params/word_embedding"] = table
    files["ernie_config.json"] = (static / "ernie_config.json").read_bytes().replace(b"128", b"28000")
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    with pytest.raises(DownloadError, match="--vocab_path"):
        load_weights(tmp_path / "model.tar.gz")
    mirror.files = {f"{ROOT}ernie-doc-base-zh/vocab.txt": vocabulary(27600)}
    assert load_weights(tmp_path / "model.tar.gz").tokenizer.vocab_size == 27600


def test_the_english_vocabulary_needs_no_hub(mirror, monkeypatch, tmp_path):
    monkeypatch.setattr(english, "named_config", lambda name: tmp_path / "not derived/ernie_config.json")
    mirror.files = {f"{ROOT}ernie-doc-base-en/{name}": name.encode() for name in english.FILES}
    folder = english.english_vocabulary().parent
    assert [(folder / name).read_text() for name in english.FILES] == list(english.FILES)
