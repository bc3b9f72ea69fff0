"""Downloads a file into the cache with pooch, once, however many processes ask for it."""

import hashlib
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from reader.storage import PARTIAL, atomic_file, cache_root, recover
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

ATTEMPTS = 3
TIMEOUT = (5, 30)  # seconds to wait for a connection, and then for each piece of the file


class DownloadError(InputError):
    """A host cannot be reached or does not have the file."""


def download(url: str) -> Path:
    """Return the cached copy of `url`, and download it first if there is none."""
    target = cached_path(url)
    if not target.is_file():
        with exclusive(target):  # pooch has no lock, so every rank would download a copy of its own
            if not target.is_file():
                recover(target.parent, target.name)
                logger.info("Downloading %s", url)
                # pooch works in a folder whose name lets `recover` remove what a killed process leaves.
                scratch = TemporaryDirectory(prefix=f".{target.name}{PARTIAL}", dir=target.parent)
                with scratch as folder, atomic_file(target) as draft:
                    _fetch(url, Path(folder)).replace(draft)
                    draft.chmod(target.parent.stat().st_mode & 0o666)  # pooch lets only the owner read its files
    return target


def cached_path(url: str) -> Path:
    """Where the cache keeps `url`. Existing caches depend on these paths, so they must not change.

    Files from one remote folder share a local one, so that a vocabulary lands beside its weights.
    """
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise DownloadError(f"{url}: not a valid address ({error}). Correct it.") from error
    remote_folder, _, name = parts.path.rpartition("/")
    safe_name = re.sub(r"[^\w.-]", "_", name).lstrip(".")[-100:] or "download"
    origin = [parts.netloc, remote_folder, parts.query, "" if safe_name == name else name]
    return cache_root() / "downloads" / short_hash(repr(origin)) / safe_name


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


@contextmanager
def exclusive(target: Path) -> Iterator[None]:
    """Hold the lock on `target` in the cache, and report a failure to write there as an InputError."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.with_name(f".{target.name}.lock"))
        try:
            lock.acquire(timeout=2)
        except Timeout:
            logger.info("Waiting for another process that is writing %s", target)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise InputError(
            f"{target}: cannot be written ({error.strerror or error}). "
            "Make room there, or set ERNIE_CACHE to another folder."
        ) from error


def _fetch(url: str, folder: Path) -> Path:
    # These are slow to import, and local weights never need them.
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)  # its own lines would name the scratch folder
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(), chunk_size=1 << 16, timeout=TIMEOUT, headers={"Accept-Encoding": "identity"}
    )
    source = pooch.Pooch(folder, "", registry={"file": None}, urls={"file": url}, retry_if_failed=ATTEMPTS - 1)
    try:
        return Path(source.fetch("file", downloader=downloader))
    except (requests.RequestException, ValueError) as error:
        match error:
            case requests.HTTPError(response=response) if response is not None:
                cause = f"the server answered {response.status_code} {response.reason}"
            case requests.exceptions.SSLError():
                cause = f"no secure connection can be made: {error}"
            case requests.ConnectionError() | requests.Timeout():
                cause = "the host cannot be reached, or has stopped answering"
            case requests.exceptions.ChunkedEncodingError():
                cause = "the transfer broke off"
            case _:
                cause = str(error)
        raise DownloadError(
            f"{url}: cannot be downloaded ({cause}). Check the address and your connection, "
            "or fetch the file elsewhere and give its path."
        ) from error
