"""Tokenizers that a SentencePiece model describes."""

import io
import json
import tempfile
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from tokenization.base import Encoding, Tokenizer
from tokenization.errors import InputError
from tokenization.files import StrPath, read_bytes
from tokenization.vocabulary import SPECIAL_TOKEN_NAMES, infer_tokenizer_name, misfit_error, read_vocabulary

_FAIRSEQ_MODEL = "sentencepiece.bpe.model"  # XLM-R's and CamemBERT's file name
_LONGEST_LINE = 1000  # characters; the trainer passes over lines of more than 4,192 bytes
_MOST_LINES = 1_000_000  # a vocabulary is learnt from the first so many


class SentencepieceTokenizer(Tokenizer):
    """`vocab_file` is a SentencePiece `.model`, or a vocabulary that numbers the pieces of one.

    In the second case the model is `model_file`, else `vocab_file` + ".model", else the only one beside it.
    """

    VOCAB_FILE = "pieces.json"  # Not lines, as a piece may hold a tab or a line feed.

    def __init__(
        self,
        vocab_file: StrPath,
        do_lower_case: bool = True,
        *,
        model_file: StrPath | None = None,
        is_zh: bool = False,
    ) -> None:
        path = Path(vocab_file)
        vocab = None if path.suffix == ".model" else read_vocabulary(path)
        model_path = path if vocab is None else Path(model_file or _find_model(path, vocab))
        self._processor = _read_model(model_path)
        pieces = self._processor.id_to_piece(list(range(self._processor.get_piece_size())))
        if vocab is None:
            vocab = _number_pieces(pieces, fairseq=path.name == _FAIRSEQ_MODEL)
        elif sum(piece in vocab for piece in pieces) < min(len(pieces), len(vocab)) / 2:
            raise InputError(
                f"{path}: most of its tokens are not pieces of {model_path.name}. "
                "Take both files from the same model, or choose another --tokenizer."
            )
        super().__init__(vocab, str(path), is_zh)
        self.do_lower_case = do_lower_case
        self._model_ids = np.array(self.convert_tokens_to_ids(pieces), dtype=np.int32)
        # A model that lists "[SEP]" as a user-defined symbol finds it in text, where it must not be special.
        special_ids = [i for i in (self.cls_id, self.sep_id, self.pad_id, self.mask_id) if i is not None]
        self._model_ids[np.isin(self._model_ids, special_ids)] = self.unk_id

    @classmethod
    def from_texts(
        cls, texts: Iterable[str], vocab_size: int = 8000, do_lower_case: bool = True
    ) -> "SentencepieceTokenizer":
        """A BPE model of at most `vocab_size` pieces. The same texts in the same order give the same one."""
        lines = (
            line[start : start + _LONGEST_LINE]
            for text in texts
            for line in (text.lower() if do_lower_case else text).splitlines()
            for start in range(0, len(line), _LONGEST_LINE)
        )
        model = io.BytesIO()
        try:
            SentencePieceTrainer.train(
                sentence_iterator=iter(list(islice(lines, _MOST_LINES))),
                model_writer=model,
                model_type="bpe",
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                unk_piece="[UNK]",
                bos_id=-1,
                eos_id=-1,
                control_symbols=["[PAD]", "[CLS]", "[SEP]", "[MASK]"],
                num_threads=1,
                minloglevel=2,
            )
        except RuntimeError as error:
            raise InputError(
                f"No vocabulary of {vocab_size} pieces fits these texts ({error}). Raise vocab_size."
            ) from None
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "pieces.model"
            path.write_bytes(model.getvalue())
            return cls(path, do_lower_case)

    def _encode(self, texts: list[str], offsets: bool) -> list[Encoding]:
        if self.do_lower_case:  # "İ" is the one letter whose lower case is longer, which would shift offsets.
            texts = [text.replace("İ", "i").lower() for text in texts]
        if not offsets:
            return [Encoding(self._model_ids[ids], None) for ids in self._processor.encode(texts)]
        return [
            Encoding(self._model_ids[result["ids"]], np.array(result["offsets"], np.int32).reshape(-1, 2))
            for result in self._processor.encode(texts, return_type="offset_mapping")
        ]

    def _options(self) -> dict[str, Any]:
        return {"do_lower_case": self.do_lower_case}

    def _files(self) -> dict[str, bytes]:
        return {
            self.VOCAB_FILE: json.dumps(self.vocab).encode(),
            f"{self.VOCAB_FILE}.model": self._processor.serialized_model_proto(),
        }


def _find_model(vocab_file: Path, vocab: Mapping[str, int]) -> Path:
    named = vocab_file.with_name(f"{vocab_file.name}.model")
    candidates = [named] if named.is_file() else list(vocab_file.parent.glob("*.model"))
    if len(candidates) == 1:
        return candidates[0]
    if (fitting_name := infer_tokenizer_name(vocab)) != "SentencepieceTokenizer":
        raise misfit_error("SentencepieceTokenizer", fitting_name, vocab_file)
    raise InputError(f"{vocab_file}: cannot tell where its SentencePiece model is. Put it at {named}.")


def _read_model(path: Path) -> SentencePieceProcessor:
    processor = SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(read_bytes(path))
    except (RuntimeError, OSError):
        raise InputError(f"{path}: not a SentencePiece model. Copy or download it again.") from None
    return processor


def _number_pieces(pieces: list[str], fairseq: bool) -> dict[str, int]:
    """The model's own ids, or XLM-R's, which put four special tokens first. Missing ones follow the rest."""
    if fairseq and pieces[:3] == ["<unk>", "<s>", "</s>"]:
        pieces = ["<s>", "<pad>", "</s>", "<unk>", *pieces[3:], "<mask>"]
    missing = [
        names[0] for role, names in SPECIAL_TOKEN_NAMES.items() if role != "mask" and not set(names) & set(pieces)
    ]
    return {piece: index for index, piece in enumerate([*pieces, *missing])}
