"""Resolves what a user calls a model (name, address, archive or path) to files on this machine."""

import logging
import re
from functools import partial
from pathlib import Path

from ernie.weights import hub
from ernie.weights.archives import ARCHIVE_ENDINGS, is_archive, unpack
from ernie.weights.discovery import WEIGHT_ENDINGS, find_weights
from ernie.weights.downloads import DownloadError, cached_path, download
from ernie.weights.json_files import NAMED_CONFIGS
from ernie.weights.published import PUBLISHED, mirrored
from tokenization.errors import InputError, suggest

logger = logging.getLogger(__name__)

PUBLISHED_ADDRESSES = {name: model.addresses for name, model in PUBLISHED.items()}
PUBLISHED_ON_HUB = {name: model.on_hub for name, model in PUBLISHED.items() if model.on_hub}


def locate(source: str | Path, check: hub.Check | None = None) -> Path:
    """Fetch and unpack a model without loading it. The result is a source that needs no network."""
    path = local_path(source)
    name = str(source)
    if path is None:
        if name.startswith(("http://", "https://")):
            path = _download_model([name])
        elif name in PUBLISHED_ADDRESSES:
            path = _download_published(name)
        else:
            path = _fetch_from_hub(source, check)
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
    """What is cached comes first, so that a name goes on meaning the weights that a run began with."""
    copy = PUBLISHED_ON_HUB.get(name)
    addresses = [list(map(mirrored, urls)) for urls in PUBLISHED_ADDRESSES[name]]
    cached = [urls for urls in (*addresses, *PUBLISHED_ADDRESSES[name]) if cached_path(urls[-1]).is_file()]
    if copy and not cached and (folder := hub.cached_model(copy)):
        return folder
    attempts = [partial(_download_model, urls) for urls in (*cached[:1], *addresses)]
    failures = []
    for attempt in [*attempts, partial(hub.fetch_model, copy)] if copy else attempts:
        try:
            return attempt()
        except InputError as error:
            failures.append(str(error).split(". Check")[0])
            logger.info("%s", failures[-1])
    raise DownloadError(
        f"{name}: none of its addresses works. {'; '.join(failures)}. "
        "Check your connection, set ERNIE_MIRROR, or fetch the weights elsewhere and give their path."
    )


def _fetch_from_hub(source: str | Path, check: hub.Check | None) -> Path:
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
        return hub.fetch_model(name, check)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{name}: no such file or folder. Check the path, or install {error.name} to fetch models from the hub."
        ) from None
    except DownloadError as error:
        if "/" in name:
            raise
        choices = [*PUBLISHED, *(child.name for child in Path().iterdir())]
        raise DownloadError(f"{error}{suggest(name, choices)}") from error
