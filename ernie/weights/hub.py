"""Fetches the files that we read from the Hugging Face hub, into the hub client's own cache.

All the files of a model come from one revision. The client is imported inside the functions, because it is slow
to import and local weights never need it.
"""

import glob
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ernie.weights.discovery import WEIGHT_FILES
from ernie.weights.downloads import DownloadError
from ernie.weights.huggingface import INDEX_ENDING, shards
from ernie.weights.json_files import CONFIG_FILE, Json, read_json

logger = logging.getLogger(__name__)

Check = Callable[[Json, Path], object]  # raises to refuse a configuration, before the weights are downloaded

PROBE_SECONDS = 20  # how long the hub may take to answer the first request
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "sentencepiece.bpe.model", "spiece.model")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")
_EMBEDDING_SETTINGS = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")
_EMBEDDING_MODULE_ENDINGS = ("_Pooling", "_Dense")  # sentence-transformers names its folders 1_Pooling, 2_Dense, ...


def fetch_model(repository: str, check: Check | None = None) -> Path:
    """Return the folder with a model's configuration, tokenizer and weights. A cached model needs no network."""
    from huggingface_hub import hf_hub_download

    if folder := cached_model(repository):
        return folder
    logger.info("Downloading %s from the Hugging Face hub", repository)
    with _hub_access(repository):
        available = _list_files(repository)
        if CONFIG_FILE not in available:
            raise DownloadError(f"{repository}: has no {CONFIG_FILE} on the hub. Choose another model.")
        # This settles the revision. `snapshot_download` could do so too, but would give up at a rate limit.
        folder = Path(hf_hub_download(repository, CONFIG_FILE)).parent
    if check:
        check(read_json(folder / CONFIG_FILE), Path(repository))
    weights = _preferred_weights(available)
    if weights is None:
        raise DownloadError(f"{repository}: has none of {', '.join(WEIGHT_FILES)}. Choose another model.")
    with _hub_access(repository):
        _download_into(folder, repository, _supporting_files(available))
        # The weights come last, so that an interrupted download never looks complete.
        _download_into(folder, repository, [weights])
    if weights.endswith(INDEX_ENDING):
        shard_names = [shard.name for shard in shards(folder / weights)]
        with _hub_access(repository):
            _download_into(folder, repository, shard_names)
    return folder


def cached_model(repository: str) -> Path | None:
    """Return the model's folder if the cache has its configuration, a vocabulary and all its weights."""
    config = _cached_file(repository, CONFIG_FILE)
    return config.parent if config and _is_complete(config.parent) else None


def fetch_file(repository: str, name: str) -> Path:
    """Return one file of a repository. A cached file needs no network."""
    from huggingface_hub import hf_hub_download

    if cached := _cached_file(repository, name):
        return cached
    with _hub_access(repository):
        if name not in _list_files(repository):
            raise DownloadError(f"{repository}: has no {name} on the hub. Give a local copy instead.")
        return Path(hf_hub_download(repository, name))


def file_beside(folder: Path, name: str) -> Path | None:
    """Return the file `name` of the model in `folder`, or None if the model has no such file.

    An earlier release or another program may have cached only a part of a hub model. The file is then fetched
    from the revision that the folder holds.
    """
    if (folder / name).is_file():
        return folder / name
    if folder.parent.name != "snapshots" or not folder.parents[1].name.startswith("models--"):
        return None
    repository = folder.parents[1].name.removeprefix("models--").replace("--", "/")
    if _is_known_to_be_absent(folder, repository, name):
        return None
    with _hub_access(repository, f"its {name} is not in the cache"):
        available = _list_files(repository, revision=folder.name)
        _download_into(folder, repository, sorted(available & {name, *_supporting_files(available)}))
    return folder / name if name in available else None


def _preferred_weights(available: set[str], prefix: str = "") -> str | None:
    """Choose one weights file, since a repository often holds the same weights in several formats."""
    return next((prefix + name for name in WEIGHT_FILES if prefix + name in available), None)


def _supporting_files(available: set[str]) -> list[str]:
    """Choose what is read besides the encoder's weights, including what `embed` may later need offline."""
    wanted = {CONFIG_FILE, *_VOCABULARIES, *_TOKENIZER_SETTINGS, *_EMBEDDING_SETTINGS}
    for module in {name.partition("/")[0] for name in available}:
        if module.endswith(_EMBEDDING_MODULE_ENDINGS):
            wanted.add(f"{module}/{CONFIG_FILE}")
            if weights := _preferred_weights(available, f"{module}/"):
                wanted.add(weights)
    return sorted(wanted & available)


def _is_complete(folder: Path) -> bool:
    weights = next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)
    if weights is None or not any((folder / name).is_file() for name in _VOCABULARIES):
        return False
    return not weights.name.endswith(INDEX_ENDING) or all(shard.is_file() for shard in shards(weights))


def _cached_file(repository: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with _hub_access(repository):
        path = try_to_load_from_cache(repository, name)
    return Path(path) if isinstance(path, str) else None


def _is_known_to_be_absent(folder: Path, repository: str, name: str) -> bool:
    """Whether the cache can tell, without the network, that the revision in `folder` has no such file."""
    from huggingface_hub import _CACHED_NO_EXIST, get_cached_repo_tree, try_to_load_from_cache
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    revision, cache = folder.name, folder.parents[2]
    with suppress(CachedRepoTreeNotFoundError):
        return all(file.path != name for file in get_cached_repo_tree(repository, revision=revision, cache_dir=cache))
    # Earlier releases stored no list of files, but marked each file that they asked for in vain.
    return try_to_load_from_cache(repository, name, revision=revision, cache_dir=cache) is _CACHED_NO_EXIST


def _list_files(repository: str, revision: str = "main") -> set[str]:
    """Ask the hub which files a revision has. This waits out a rate limit, but gives up on an unreachable hub.

    The client's `model_info` does not wait, and its `list_repo_files` has no time limit.
    """
    from huggingface_hub import constants
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff

    url = f"{constants.ENDPOINT}/api/models/{repository}/revision/{revision}"
    response = http_backoff("GET", url, headers=build_hf_headers(), timeout=PROBE_SECONDS, retry_on_exceptions=())
    hf_raise_for_status(response)
    return {file["rfilename"] for file in response.json()["siblings"]}


def _download_into(folder: Path, repository: str, names: list[str]) -> None:
    """Add files to a folder in the client's cache, from the revision that the folder is named after."""
    from huggingface_hub import snapshot_download

    patterns = [glob.escape(name) for name in names]
    snapshot_download(repository, revision=folder.name, cache_dir=folder.parents[2], allow_patterns=patterns)
    # If the hub stops answering, the client returns the folder as it is, without an error.
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise ConnectionError(f"{missing[0]} did not arrive")


@contextmanager
def _hub_access(repository: str, problem: str = "no such file or folder") -> Iterator[None]:
    """Keep the client's requests on the user's mirror, and turn its failures into a DownloadError of one line."""
    from huggingface_hub import constants
    from huggingface_hub.errors import HFValidationError

    if os.environ.get("HF_ENDPOINT") and "HF_HUB_DISABLE_XET" not in os.environ:
        constants.HF_HUB_DISABLE_XET = True  # downloads from the hub's Xet storage would bypass the mirror
    try:
        yield
    except DownloadError:
        raise
    except Exception as error:  # the client's HTTP library, and so its exceptions, change with its version
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, HFValidationError):
            message = (
                f"{problem}, and the Hugging Face hub offers no model of this name. "
                "Check the spelling; a private or gated model needs `hf auth login`."
            )
        elif isinstance(error, OSError) and error.errno:
            message = (
                f"cannot be written to {constants.HF_HUB_CACHE} ({error.strerror}). "
                "Make room there, or set HF_HOME to another folder."
            )
        else:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            message = (
                f"{problem}, and it cannot be fetched from the Hugging Face hub ({cause}). "
                "Check your connection, set HF_ENDPOINT to a mirror, or give a local copy's path."
            )
        raise DownloadError(f"{repository}: {message}") from error
