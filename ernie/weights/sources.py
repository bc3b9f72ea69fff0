"""Resolves what a user calls a model (name, address, archive or path) to files on this machine."""

import logging
import re
from pathlib import Path

from ernie.weights import hub
from ernie.weights.archives import ARCHIVE_ENDINGS, is_archive, unpack
from ernie.weights.configuration import NAMED_CONFIGS
from ernie.weights.discovery import WEIGHT_ENDINGS, find_weights
from ernie.weights.downloads import DownloadError, cached_path, download
from tokenization.errors import InputError, suggest

logger = logging.getLogger(__name__)

_RELEASE = "https://ernie-github.cdn.bcebos.com/model-{0}.tar.gz"
_PADDLENLP = "https://bj.bcebos.com/paddlenlp/models/transformers/{0}/{1}"


def _release(name: str) -> list[str]:
    return [_RELEASE.format(name)]


def _paddlenlp(name: str, *vocabulary: str) -> list[str]:
    return [_PADDLENLP.format(name, file) for file in (*vocabulary, f"{name}.pdparams")]


# Name -> alternative sets of files, each with its weights last.
PUBLISHED_ADDRESSES = {
    "ernie-doc-base-en": [
        _release("ernie-doc-base-en"),
        _paddlenlp("ernie-doc-base-en", "vocab.txt", "encoder.json", "vocab.bpe"),
    ],
    # The Chinese vocabulary cannot be derived, so the address that is said to have it comes first.
    "ernie-doc-base-zh": [_paddlenlp("ernie-doc-base-zh", "vocab.txt"), _release("ernie-doc-base-zh")],
    "ernie-doc-large-en": [_release("ernie-doc-large-en")],
}
PUBLISHED_ON_HUB = {
    name: f"nghuyong/{name}"
    for name in (
        *("ernie-1.0-base-zh", "ernie-2.0-base-en", "ernie-2.0-large-en"),
        *(f"ernie-3.0-{size}-zh" for size in ("base", "medium", "mini", "micro", "nano")),
    )
}


def locate(source: str | Path) -> Path:
    """Fetch and unpack a model without loading it. The result is a source that needs no network."""
    path = local_path(source)
    name = str(source)
    if path is None:
        if name.startswith(("http://", "https://")):
            path = _download_model([name])
        elif name in PUBLISHED_ADDRESSES:
            path = _download_published(name)
        else:
            path = _fetch_from_hub(source)
    elif path.is_file() and is_archive(path):
        path = unpack(path)
    find_weights(path, source)
    return path


def local_path(source: str | Path) -> Path | None:
    if not str(source).strip():
        raise InputError("--model: is empty. Give a model's name or path.")
    try:
        path = Path(source).expanduser()
        return path if path.exists() else None
    except (OSError, RuntimeError):  # too long for a file name, or an unknown ~user
        return None


def _download_model(urls: list[str]) -> Path:
    *_, weights = [download(url) for url in urls]
    if weights.name.endswith(WEIGHT_ENDINGS):
        return weights
    try:
        return unpack(weights)
    except InputError:
        weights.unlink(missing_ok=True)  # or a proxy's error page would stay in the cache for good
        raise


def _download_published(name: str) -> Path:
    cached_first = sorted(PUBLISHED_ADDRESSES[name], key=lambda urls: not cached_path(urls[-1]).is_file())
    failures = []
    for urls in cached_first:
        try:
            return _download_model(urls)
        except InputError as error:
            failures.append(str(error).split(". Check")[0])
            logger.info("%s", failures[-1])
    raise DownloadError(
        f"{name}: none of its addresses works. {'; '.join(failures)}. "
        "Check your connection, or fetch the weights elsewhere and give their path."
    )


def _fetch_from_hub(source: str | Path) -> Path:
    name, path = str(source), Path(source)
    if name in NAMED_CONFIGS:
        raise InputError(f"{name}: is a configuration without weights. Give it as --ernie_config_path.")
    could_be_hub_id = (
        re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name)
        and not name.endswith((*WEIGHT_ENDINGS, *ARCHIVE_ENDINGS))
        and not ("/" in name and path.parent.is_dir())
    )
    if not could_be_hub_id:
        neighbours = [str(child) for child in path.parent.glob("*")] if path.parent.is_dir() else []
        raise InputError(f"{name}: no such file or folder. Check the path.{suggest(str(path), neighbours)}")
    try:
        return hub.fetch_model(PUBLISHED_ON_HUB.get(name, name))
    except DownloadError as error:
        if name in PUBLISHED_ON_HUB or "/" in name:
            raise
        choices = [*PUBLISHED_ADDRESSES, *PUBLISHED_ON_HUB, *(child.name for child in Path().iterdir())]
        raise DownloadError(f"{error}{suggest(name, choices)}") from error
