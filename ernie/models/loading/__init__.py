"""From weights in any layout to a configuration, a tokenizer and tensors under our names; and our own folders."""

from ernie.models.loading.configuration import FORMAT_VERSION, read_config
from ernie.models.loading.folder import read_description, save_model_folder, write_description
from ernie.models.loading.pretrained import load_tokenizer_of, load_weights, locate_model, random_weights
from ernie.models.loading.records import Overrides, Weights

__all__ = [
    "FORMAT_VERSION",
    "Overrides",
    "Weights",
    "load_tokenizer_of",
    "load_weights",
    "locate_model",
    "random_weights",
    "read_config",
    "read_description",
    "save_model_folder",
    "write_description",
]
