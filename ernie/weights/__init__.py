"""Finds, fetches and reads files of weights. It knows no family of models, and needs no Paddle."""

from ernie.weights.archives import unpack
from ernie.weights.downloads import DownloadError, download
from ernie.weights.english import derive_english_vocabulary
from ernie.weights.sources import locate
from ernie.weights.tensor_files import read_tensors, write_tensors

__all__ = [
    "DownloadError",
    "derive_english_vocabulary",
    "download",
    "locate",
    "read_tensors",
    "unpack",
    "write_tensors",
]
