"""Finds the weights in a local folder."""

from pathlib import Path

from ernie.weights import original
from ernie.weights.huggingface import INDEX_ENDING
from ernie.weights.json_files import is_ours
from ernie.weights.names import listing
from tokenization.errors import InputError

# In order of preference: safetensors needs no unpickling.
WEIGHT_FILES = (
    "model.safetensors",
    f"model.safetensors{INDEX_ENDING}",
    "pytorch_model.bin",
    f"pytorch_model.bin{INDEX_ENDING}",
    "model_state.pdparams",
)
WEIGHT_ENDINGS = (".safetensors", ".pdparams", ".bin", ".pt", ".pth", INDEX_ENDING)
_SEARCH_DEPTH = 3
_EXPECTED = (
    "Give a model folder, a .safetensors, .pdparams or .bin file, "
    f"a folder that holds {original.MARKER}, or an archive of one of these."
)


def find_weights(path: Path, shown_as: object) -> Path:
    """The weights file in or below `path`; for our own layout and the original's, the folder."""
    if path.is_file():
        return _single_file(path)
    level = [path]
    for _ in range(_SEARCH_DEPTH + 1):
        if found := [weights for folder in level for weights in _weights_in(folder)]:
            if len(found) > 1:
                choices = listing((str(weights.relative_to(path)) for weights in found), shown=6)
                raise InputError(f"{shown_as}: holds several models ({choices}). Give the path of one.")
            return found[0]
        level = [child for folder in level for child in _subfolders(folder)]
    raise InputError(f"{shown_as}: holds no weights. {_EXPECTED}")


def _single_file(path: Path) -> Path:
    if path.name == original.MARKER or (path.name == WEIGHT_FILES[0] and is_ours(path.parent)):
        return path.parent
    if not path.name.endswith(WEIGHT_ENDINGS):
        raise InputError(f"{path}: not a weights file. {_EXPECTED}")
    indexes = [path.with_name(name) for name in WEIGHT_FILES if name.endswith(path.suffix + INDEX_ENDING)]
    is_shard = "-of-" in path.name and indexes and indexes[0].is_file()
    return indexes[0] if is_shard else path


def _weights_in(folder: Path) -> list[Path]:
    if is_ours(folder) or (folder / original.MARKER).is_file():
        return [folder]
    for stage in ("best", "last"):  # a training run
        if is_ours(folder / stage):
            return [folder / stage]
    for name in WEIGHT_FILES:
        if (folder / name).is_file():
            return [folder / name]
    return [path for ending in ("safetensors", "pdparams") for path in folder.glob(f"[!.]*.{ending}")]


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*")) if path.is_dir() and path.name != "__MACOSX"]
