"""Downloads a file into the cache, once, however many processes ask for it.

It is not left to pooch, which cannot resume a broken transfer or lock against other ranks.
"""

import hashlib
import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from filelock import FileLock, Timeout
from tqdm import tqdm

from reader.storage import PARTIAL, atomic_file, cache_root
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

ATTEMPTS = 4
CONNECT_ATTEMPTS = 2  # a host that has never answered is given up sooner
FIRST_PAUSE_SECONDS = 0.5
TIMEOUT = httpx.Timeout(30, connect=5)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class DownloadError(InputError):
    """A host cannot be reached or does not have the file."""


def download(url: str) -> Path:
    """The cached copy of `url`, fetched if need be. It keeps the name that ends the address."""
    target = cached_path(url)
    if not target.is_file():
        with exclusive(target):
            if not target.is_file():
                for left_by_a_kill in target.parent.glob(f".{target.name}{PARTIAL}*"):
                    left_by_a_kill.unlink()
                logger.info("Downloading %s", url)
                with atomic_file(target) as draft:
                    _fetch_with_retries(url, draft)
    return target


def cached_path(url: str) -> Path:
    """Files from one remote folder share a local one, so a vocabulary lands beside its weights."""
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
    """Be the only process that writes `target` in the cache."""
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


def _fetch_with_retries(url: str, draft: Path) -> None:
    answered = False
    version: dict[str, str] = {}
    for attempt in range(1, ATTEMPTS + 1):
        try:
            return _fetch(url, draft, version)
        except httpx.HTTPStatusError as error:
            cause = f"the server answered {error.response.status_code} {error.response.reason_phrase}"
            answered, worth_retrying = True, error.response.status_code in _TRANSIENT_STATUSES
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = f"the host cannot be reached: {error}"
            worth_retrying = answered or attempt < CONNECT_ATTEMPTS
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
            cause, worth_retrying = f"not a usable address: {error}", False
        except httpx.HTTPError as error:
            cause = f"the transfer broke off: {error}"
            answered = worth_retrying = True
        if not worth_retrying or attempt == ATTEMPTS:
            break
        logger.info("%s: %s; trying again", url, cause)
        time.sleep(FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))
    raise DownloadError(
        f"{url}: cannot be downloaded ({cause}). Check the address and your connection, "
        "or fetch the file elsewhere and give its path."
    )


def _fetch(url: str, draft: Path, version: dict[str, str]) -> None:
    """One attempt. It continues a broken one if the server still has the `version` that was begun."""
    headers = {"Accept-Encoding": "identity"}
    if version and draft.exists():
        headers |= {"Range": f"bytes={draft.stat().st_size}-", **version}
    with httpx.stream("GET", url, headers=headers, timeout=TIMEOUT, follow_redirects=True) as response:
        response.raise_for_status()
        continuing = response.status_code == httpx.codes.PARTIAL_CONTENT
        if etag := response.headers.get("ETag"):
            version["If-Range"] = etag
        with draft.open("ab" if continuing else "wb") as file:
            length = response.headers.get("Content-Length")
            progress = tqdm(
                desc=cached_path(url).name,
                initial=file.tell(),
                total=file.tell() + int(length) if length else None,
                unit="B",
                unit_scale=True,
                delay=1,
                mininterval=0.2 if sys.stderr.isatty() else 15,
            )
            with progress:
                for chunk in response.iter_bytes():
                    progress.update(file.write(chunk))
