"""A labelled file, read and tokenized once."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ernie.tasks import Example
from ernie.tasks.base import Document, documents_of
from ernie.tasks.spec import ModelSpec
from reader.cache import cached_corpus
from reader.corpus import Corpus, text_hash
from tokenization import InputError, Tokenizer

log = logging.getLogger(__name__)

HELD_CHARACTERS = 50_000_000  # a training file with more is read a second time, unless its tokens are cached
UNKNOWN_SHARE = 0.1  # more unknown tokens than this suggest a model for another language


@dataclass(frozen=True)
class Dataset:
    name: str
    examples: list[Example]
    corpus: Corpus
    text_hashes: np.ndarray  # [documents] uint64
    read_again: Callable[[], Iterable[Example]] | None = None  # where `examples` lack texts
    groups: np.ndarray | None = None  # [documents], of a set that is scored: a number that dependent documents share

    @classmethod
    def load(
        cls, name: str, read: Callable[[], Iterable[Example]], tokenizer: Tokenizer, keep_text: bool, offsets: bool
    ) -> "Dataset":
        """Every row is checked before any is tokenized. Without `keep_text`, a large file is never held whole."""
        examples: list[Example] = []
        hashes, characters = bytearray(), 0
        for example in read():
            hashes += text_hash(example)
            characters += len(example.text) + len(example.text_b or "")
            held = keep_text or offsets or characters <= HELD_CHARACTERS
            examples.append(example if held else example._replace(text="", text_b=example.text_b and ""))

        def with_texts() -> Iterator[Example]:
            if held:
                yield from examples
                return
            again = bytearray()
            for example in read():
                again += text_hash(example)
                yield example
            if again != hashes:
                raise InputError(f"The {name} set changed while it was being read. Run the command again.")

        corpus = cached_corpus(hashlib.sha256(hashes).digest(), with_texts, tokenizer, offsets)
        return cls(name, examples, corpus, np.frombuffer(hashes, np.uint64), None if held else with_texts)

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def labelled(self) -> bool:
        return self.examples[0].label is not None

    def documents(self, indices: Iterable[int]) -> list[Document]:
        return documents_of(self.examples, self.corpus, indices)

    def with_texts(self, indices: np.ndarray) -> list[Example]:
        """Those examples, in the file's order."""
        wanted = set(indices.tolist())
        return [
            one for index, one in enumerate(self.read_again() if self.read_again else self.examples) if index in wanted
        ]

    def fingerprint(self) -> str:
        """Of texts and labels, so that a file may be moved or saved in another format."""
        labels = json.dumps([(example.label, example.extra) for example in self.examples])
        return hashlib.sha256(self.text_hashes.tobytes() + labels.encode()).hexdigest()[:16]

    def describe(self, spec: ModelSpec) -> None:
        tokens, lengths = self.corpus.tokens, self.corpus.lengths
        log.info(
            "%s set: %s documents, %s tokens, the longest %s.",
            self.name, f"{len(self):,}", f"{len(tokens):,}", f"{lengths.max():,}",
        )  # fmt: skip
        warn_of_one_class(f"{self.name} set", self.examples)
        segmenter = spec.segmenter
        if unread := segmenter.unread(self.corpus):
            log.warning("%s set: %s", self.name, segmenter.describe_unread(unread, len(tokens)))
        sample = tokens[:1_000_000]
        if (unknown := np.count_nonzero(sample == spec.tokenizer.unk_id)) > UNKNOWN_SHARE * len(sample):
            log.warning(
                "%s set: %.0f%% of the tokens are not in the vocabulary. Is the model for this language?",
                self.name, 100 * unknown / len(sample),
            )  # fmt: skip


def warn_of_one_class(name: str, examples: Sequence[Example]) -> None:
    label = examples[0].label  # True where a text is its own label
    if len(examples) > 1 and label is not None and label is not True and all(one.label == label for one in examples):
        log.warning(
            "%s: all %d documents are of one class, %.60r, so a score on them means nothing. If the file is sorted "
            "by label, shuffle it: --max_eval_examples and --max_train_examples take its first rows.",
            name, len(examples), label,
        )  # fmt: skip


def warn_of_overlap(datasets: dict[str, Dataset]) -> None:
    train = datasets.get("train")
    for other in datasets.values():
        if (
            train
            and other is not train
            and (shared := np.flatnonzero(np.isin(other.text_hashes, train.text_hashes))).size
        ):
            log.warning(
                "%d of the %d %s documents are in the training set too, which flatters their score. The first is %s.",
                len(shared), len(other), other.name, other.examples[shared[0]].place,
            )  # fmt: skip
