import io
import pickle
import shutil
import tarfile
import zipfile
from fractions import Fraction

import numpy as np
import pytest

from ernie.models.loading import load_weights
from ernie.weights import unpack
from tokenization import InputError


@pytest.mark.parametrize("kept", [0, 0.002, 0.5, 0.999])
@pytest.mark.parametrize(
    ("model", "file"),
    [
        ("reference/static", "params/word_embedding"),
        ("reference/static", "params_shared.tar.gz"),
        ("reference/paddlenlp/ernie", "model_state.pdparams"),
        ("huggingface/bert", "model.safetensors"),
        ("huggingface/bert", "pytorch_model.bin"),
        ("huggingface/bert", "legacy.bin"),
    ],
)
def test_a_truncated_file_gets_one_message(model, file, kept, huggingface, copy, cache):
    path = copy(huggingface.parent / model) / file
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(InputError, match=f"{path.name}: the file is truncated or damaged") as caught:
        load_weights(path)
    assert "\n" not in str(caught.value)
    assert not [entry for entry in cache.glob("unpacked/*") if entry.is_dir()]


def test_a_git_lfs_pointer_is_recognised(tmp_path):
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    with pytest.raises(InputError, match="git lfs pull"):
        load_weights(tmp_path)


@pytest.mark.parametrize("file", ["model.pdparams", "legacy.bin", "zipped.bin"])
def test_a_pickle_that_names_another_global_is_refused(file, tmp_path):
    pickled = pickle.dumps({"weight": Fraction(1, 3)})
    if file == "zipped.bin":
        with zipfile.ZipFile(tmp_path / file, "w") as archive:
            archive.writestr("archive/data.pkl", pickled)
    else:
        (tmp_path / file).write_bytes(pickled)
    with pytest.raises(InputError, match=r"refused, because it names fractions\.Fraction"):
        load_weights(tmp_path / file)


def test_an_array_of_objects_is_refused(tmp_path):
    (tmp_path / "model.pdparams").write_bytes(pickle.dumps({"weight": np.array([None])}))
    with pytest.raises(InputError, match="not numbers"):
        load_weights(tmp_path)


@pytest.mark.parametrize("kind", ["tar", "zip"])
@pytest.mark.parametrize("name", ["../../../escaped", "model/../../escaped", "{tmp}/escaped", "..\\escaped"])
def test_an_archive_cannot_write_outside_its_folder(kind, name, tmp_path):
    path, name = tmp_path / f"model.{kind}", name.format(tmp=tmp_path)
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, "")
    else:
        with tarfile.open(path, "w") as archive:
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    with pytest.raises(InputError, match="outside the archive's folder"):
        unpack(path)
    assert not list(tmp_path.rglob("*escaped"))


def test_an_archive_with_a_link_is_refused(tmp_path):
    link = tarfile.TarInfo("params")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open(tmp_path / "model.tar", "w") as archive:
        archive.addfile(link)
    with pytest.raises(InputError, match="is a link"):
        unpack(tmp_path / "model.tar")


def test_a_changed_archive_is_unpacked_again(tmp_path):
    for text in ("first", "the second"):
        with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
            archive.writestr("note", text)
        assert (unpack(tmp_path / "model.zip") / "note").read_text() == text


@pytest.mark.parametrize("source", ["output/bset", "output/imdb/best", "./model", "model.tar.gz", "x.pdparams"])
def test_a_mistyped_path_is_not_looked_up_on_the_hub(source, tmp_path, monkeypatch):
    (tmp_path / "output/best").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ernie.weights.hub.fetch_model", pytest.fail)
    with pytest.raises(InputError, match="no such file or folder"):
        load_weights(source)


def test_a_folder_must_hold_exactly_one_model(tmp_path, huggingface):
    with pytest.raises(InputError, match="holds no weights"):
        load_weights(tmp_path)
    for name in ("bert", "ernie"):
        shutil.copytree(huggingface / name, tmp_path / name)
    with pytest.raises(InputError, match=r"several models \(bert.*ernie"):
        load_weights(tmp_path)
