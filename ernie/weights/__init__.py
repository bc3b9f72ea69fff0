"""Finds, fetches and reads weights in every layout, and writes our own. NumPy only."""

from ernie.weights.archives import unpack
from ernie.weights.configuration import read_config
from ernie.weights.downloads import DownloadError, download
from ernie.weights.english import derive_english_vocabulary
from ernie.weights.folder import FORMAT_VERSION, read_description, save_model_folder, write_description
from ernie.weights.loading import load_weights, random_weights
from ernie.weights.records import Overrides, Weights
from ernie.weights.sources import locate
from ernie.weights.tensor_files import read_tensors, write_tensors

__all__ = [
    "FORMAT_VERSION",
    "DownloadError",
    "Overrides",
    "Weights",
    "derive_english_vocabulary",
    "download",
    "load_weights",
    "locate",
    "random_weights",
    "read_config",
    "read_description",
    "read_tensors",
    "save_model_folder",
    "unpack",
    "write_description",
    "write_tensors",
]
