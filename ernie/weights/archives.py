"""Unpacks tar and zip archives into the cache, and nowhere else."""

import gzip
import logging
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath
from typing import IO

from ernie.weights.downloads import exclusive, short_hash
from ernie.weights.tensor_files import damaged
from reader.storage import atomic_folder, cache_root, recover
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

ARCHIVE_ENDINGS = (".tar.gz", ".tgz", ".tar", ".tar.xz", ".zip")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_ENDINGS)


def unpack(archive: str | Path) -> Path:
    """The folder in the cache that holds the archive's files. A changed archive is unpacked anew."""
    archive = Path(archive)
    if not archive.is_file():
        raise InputError(f"{archive}: no such file. Check the path.")
    status = archive.stat()
    identity = short_hash(f"{archive.resolve()} {status.st_size} {status.st_mtime_ns}")
    target = cache_root() / "unpacked" / identity
    if not target.is_dir():
        with exclusive(target):
            recover(target.parent, target.name)
            if not target.is_dir():
                logger.info("Unpacking %s", archive)
                with atomic_folder(target) as draft:
                    _extract(archive, draft)
    return target


def _extract(archive: Path, folder: Path) -> None:
    with archive.open("rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04"
    try:
        (_extract_zip if is_zip else _extract_tar)(archive, folder)
    except _DAMAGE as error:
        raise damaged(archive, str(error).splitlines()[0].rstrip(":")) from error
    except RuntimeError as error:  # zipfile's way to report a password or an unknown compression
        raise InputError(f"{archive}: {error}. Unpack it yourself and give the folder.") from error


def _extract_tar(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isdir():
                continue
            target = _place(archive, folder, member.name, is_plain_file=member.isfile())
            if content := tar.extractfile(member):
                _write(content, target)
        while tar.fileobj.read(1 << 20):  # the checksum is only verified at the very end
            pass


def _extract_zip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            if not member.is_dir():
                is_link = stat.S_ISLNK(member.external_attr >> 16)
                target = _place(archive, folder, member.filename, is_plain_file=not is_link)
                _write(zipped.open(member), target)


def _place(archive: Path, folder: Path, name: str, is_plain_file: bool) -> Path:
    """Where a member goes. No links are ever made, so checking its name is enough."""
    path = PureWindowsPath(name)  # the stricter reading: it knows drives and both kinds of slash
    if path.anchor or ".." in path.parts or not path.parts:
        cause = "would be written outside the archive's folder"
    elif not is_plain_file:
        cause = "is a link or a device, not a file"
    else:
        return folder.joinpath(*path.parts)
    raise InputError(f"{archive}: refused, because {name!r} {cause}. Use an archive of plain files.")


def _write(content: IO[bytes], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with content, target.open("wb") as file:
        shutil.copyfileobj(content, file, 1 << 20)
