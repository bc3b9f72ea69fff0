"""A classification file as NumPy batches, for a training loop of your own."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reader.batches import Batcher
from reader.corpus import Corpus
from reader.label_cells import read_classes
from reader.labels import LabelSet, infer_labels, read_label_map
from reader.plan import epoch_steps
from reader.records import ReadOptions, place, read_records
from reader.segments import SegmentConfig, Segmenter
from tokenization import Tokenizer, create_tokenizer
from tokenization.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassifyBatch:
    """One segment from each of up to `batch_size` documents: B rows, padded to W positions."""

    token_ids: np.ndarray  # [B, W] int64
    type_ids: np.ndarray  # [B, W] int64, 1 on the second text of a pair
    mask: np.ndarray  # [B, W] float32, 0 on padding
    labels: np.ndarray | None  # [B] int64; None for a file without labels
    weights: np.ndarray  # [B] float32; a document's segments sum to 1
    documents: np.ndarray  # [B] int64, each row's document, counted from 0 in file order
    ids: list[str | int]  # [B], the same documents by the file's own ids
    memory_rows: np.ndarray | None  # [B], the row of the batch before that each row continues; None at first
    ends_step: bool  # these documents are finished: the time for an optimizer step
    epoch: int


class BatchStream(Iterator[ClassifyBatch]):
    """An iterator of batches. Calling it returns itself, as the original's generator had to be called."""

    def __init__(self, batches: Iterator[ClassifyBatch]) -> None:
        self._batches = batches

    def __next__(self) -> ClassifyBatch:
        return next(self._batches)

    def __call__(self) -> "BatchStream":
        return self


class ClassifyReader:
    """Reads whole documents as consecutive segments. The arguments mean what the flags of that name do.

    Without `label_map_config`, the first labelled file sets `labels` for all later ones.
    """

    def __init__(
        self,
        vocab_path: str | Path | None = None,
        tokenizer: str | Tokenizer | None = None,
        max_seq_len: int = 512,
        *,
        label_map_config: str | Path | None = None,
        do_lower_case: bool = True,
        is_zh: bool = False,
        doc_stride: int | None = None,
        max_segments: int | None = None,
        repeat_input: bool = False,
        train_all: bool = False,
        eval_all: bool = False,
        cls_last: bool = True,
        has_cls: bool = True,
        text_prefix: str | None = None,
        in_tokens: bool = False,
        random_seed: int = 0,
        read_options: ReadOptions | None = None,
    ) -> None:
        if not isinstance(tokenizer, Tokenizer):
            if vocab_path is None:
                raise InputError("ClassifyReader has no vocabulary. Pass vocab_path, or a Tokenizer object.")
            tokenizer = create_tokenizer(tokenizer, vocab_path, do_lower_case, is_zh)
        self.tokenizer = tokenizer
        self.labels = LabelSet(read_label_map(label_map_config)) if label_map_config else None
        reading = SegmentConfig(
            max_seq_len, doc_stride, max_segments, repeat_input, cls_last and has_cls, eval_all, 0, has_cls, text_prefix
        )
        self._segmenter = Segmenter(reading, tokenizer)
        self._train_all = train_all
        self._in_tokens = in_tokens
        self._seed = random_seed
        self._read_options = read_options or ReadOptions()

    def get_num_examples(self, input_file: str | Path) -> int:
        return sum(1 for _ in read_records(input_file, self._read_options, labelled=False))

    def data_generator(
        self,
        input_file: str | Path,
        batch_size: int,
        epoch: int = 1,
        shuffle: bool = True,
        phase: str = "train",
    ) -> BatchStream:
        """Every document once per epoch. The phase "train" needs labels; any other takes them if present."""
        if batch_size < 1:
            raise InputError(f"batch_size is {batch_size}. It must be at least 1.")
        training = phase == "train"
        records = list(read_classes(input_file, self._read_options, training or None, None))
        cells = [(record.label, record.line) for record in records if record.label is not None]
        labels = None
        if cells:
            known = self.labels = self.labels or LabelSet(infer_labels(cell for cell, _ in cells))
            labels = np.array([known.index(cell, place(input_file, line)) for cell, line in cells], np.int64)
        ids = [record.id for record in records]
        corpus = Corpus.tokenize(records, self.tokenizer)
        if unread := self._segmenter.unread(corpus):
            log.warning("%s: %s", input_file, self._segmenter.describe_unread(unread, len(corpus.tokens)))
        reading = self._segmenter.reading
        score_first = self._train_all if training else reading.eval_all
        batcher = Batcher(corpus, self._segmenter, True, batch_size * reading.max_seq_len, score_first)

        def batches() -> Iterator[ClassifyBatch]:
            seed = self._seed if shuffle else None
            for number in range(epoch):
                for step in epoch_steps(corpus.lengths, batch_size, seed, number, self._in_tokens):
                    [[chain]] = batcher.chains(step)
                    for count, batch in enumerate(batcher.batches(chain), 1):
                        yield ClassifyBatch(
                            token_ids=batch.token_ids,
                            type_ids=batch.type_ids,
                            mask=batch.mask.astype(np.float32),
                            labels=None if labels is None else labels[batch.documents],
                            weights=batch.weights,
                            documents=batch.documents,
                            ids=[ids[document] for document in batch.documents],
                            memory_rows=batch.memory_rows,
                            ends_step=count == len(chain),
                            epoch=number,
                        )

        return BatchStream(batches())
