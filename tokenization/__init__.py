"""Text -> token ids and character offsets. Needs no Paddle."""

from tokenization import aliases
from tokenization.base import Encoding, Tokenizer
from tokenization.bpe import BPETokenizer
from tokenization.characters import CharTokenizer
from tokenization.english import write_english_vocabulary
from tokenization.errors import InputError
from tokenization.huggingface import HuggingFaceTokenizer
from tokenization.loading import TOKENIZER_NAMES, create_tokenizer, load_tokenizer
from tokenization.sentence_piece import SentencepieceTokenizer
from tokenization.wordpiece import FullTokenizer

__all__ = [
    "TOKENIZER_NAMES",
    "BPETokenizer",
    "CharTokenizer",
    "Encoding",
    "FullTokenizer",
    "HuggingFaceTokenizer",
    "InputError",
    "SentencepieceTokenizer",
    "Tokenizer",
    "create_tokenizer",
    "load_tokenizer",
    "write_english_vocabulary",
]

aliases.install()
