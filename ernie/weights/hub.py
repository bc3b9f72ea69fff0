"""Fetches just the files that we read from the Hugging Face hub, into the hub client's own cache.

File by file: `snapshot_download` needs the API that lists a repository, which a plain mirror of files lacks.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ernie.weights.discovery import WEIGHT_FILES
from ernie.weights.downloads import DownloadError
from ernie.weights.huggingface import INDEX_ENDING, shards
from ernie.weights.json_files import Json, read_json

logger = logging.getLogger(__name__)

Check = Callable[[Json, Path], object]  # it may refuse a configuration, before the large download

PROBE_SECONDS = 20
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "sentencepiece.bpe.model", "spiece.model")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")


def fetch_model(repository: str, check: Check | None = None) -> Path:
    """The folder with a model's configuration, tokenizer and weights. A cached one needs no network."""
    if folder := cached_model(repository):
        return folder
    logger.info("Downloading %s from the Hugging Face hub", repository)
    _probe(repository, "config.json")
    config = _fetch(repository, "config.json")
    if config is None:
        raise DownloadError(f"{repository}: has no config.json on the hub. Choose another model.")
    if check:
        check(read_json(config), Path(repository))
    for name in (*_TOKENIZER_SETTINGS, *_VOCABULARIES):
        _fetch(repository, name)
    # The weights come last, so that an interrupted download never looks complete.
    for name in WEIGHT_FILES:
        if weights := _fetch(repository, name):
            for shard in shards(weights) if name.endswith(INDEX_ENDING) else ():
                _fetch(repository, shard.name)
            return weights.parent
    raise DownloadError(f"{repository}: has none of {', '.join(WEIGHT_FILES)}. Choose another model.")


def cached_model(repository: str) -> Path | None:
    config = _cached(repository, "config.json")
    return config.parent if config and _is_complete(config.parent) else None


def fetch_file(repository: str, name: str) -> Path:
    if cached := _cached(repository, name):
        return cached
    _probe(repository, name)
    if path := _fetch(repository, name):
        return path
    raise DownloadError(f"{repository}: has no {name} on the hub. Give a local copy instead.")


def file_beside(folder: Path, name: str) -> Path | None:
    """A further file of a model, if it has it. For a folder in the hub client's cache, the hub is asked, once."""
    if (folder / name).is_file():
        return folder / name
    if folder.parent.name != "snapshots" or not folder.parents[1].name.startswith("models--"):
        return None
    absent = folder.parents[1] / ".no_exist" / folder.name / name  # the client's own mark
    if absent.exists():
        return None
    repository = folder.parents[1].name.removeprefix("models--").replace("--", "/")
    if (path := _fetch(repository, name)) is None:
        with suppress(OSError):  # a mirror's answer leaves no mark
            absent.parent.mkdir(parents=True, exist_ok=True)
            absent.touch()
    return path


def _is_complete(folder: Path) -> bool:
    weights = next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)
    if weights is None or not any((folder / name).is_file() for name in _VOCABULARIES):
        return False
    return not weights.name.endswith(INDEX_ENDING) or all(shard.is_file() for shard in shards(weights))


# The client is imported late: it is slow to import, and local weights never need it.


def _cached(repository: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        path = try_to_load_from_cache(repository, name)
    except ValueError as error:
        raise _failure(repository, error) from error
    return Path(path) if isinstance(path, str) else None


def _probe(repository: str, name: str) -> None:
    """Ask once, briefly: a download would go on retrying an unreachable hub for much longer."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    try:
        get_hf_file_metadata(hf_hub_url(repository, name), timeout=PROBE_SECONDS)
    except EntryNotFoundError:
        pass
    except Exception as error:  # the client's HTTP library, and so its exceptions, change with its version
        raise _failure(repository, error) from error


def _fetch(repository: str, name: str) -> Path | None:
    """The file, or None if the repository does not have it."""
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    if os.environ.get("HF_ENDPOINT") and "HF_HUB_DISABLE_XET" not in os.environ:
        constants.HF_HUB_DISABLE_XET = True  # those downloads would bypass the mirror

    try:
        return Path(hf_hub_download(repository, name))
    except LocalEntryNotFoundError as error:
        if _status(error.__cause__) == 404:  # a mirror may leave out the header that marks a missing file
            return None
        raise _failure(repository, error.__cause__ or error) from error
    except EntryNotFoundError:
        return None
    except Exception as error:
        raise _failure(repository, error) from error


def _status(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _failure(repository: str, error: BaseException) -> DownloadError:
    if _status(error) in (401, 403, 404) or isinstance(error, ValueError):
        return DownloadError(
            f"{repository}: no such file or folder, and the Hugging Face hub offers no model of this name. "
            "Check the spelling; a private or gated model needs `hf auth login`."
        )
    cause = (str(error) or type(error).__name__).splitlines()[0]
    return DownloadError(
        f"{repository}: no such file or folder, and it cannot be fetched from the Hugging Face hub "
        f"({cause}). Check your connection, set HF_ENDPOINT to a mirror, or give a local copy's path."
    )
