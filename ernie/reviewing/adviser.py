"""Turns where a review stands into advice for the desk. It runs in the learner's process."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.encoders import PREFIXES, fetch_encoder
from ernie.inference.blend_folder import load_model
from ernie.inference.loop import read_segments
from ernie.inference.predictor import Predictor, open_engine
from ernie.models.loading import load_weights
from ernie.reviewing.class_proposer import ClassProposer
from ernie.reviewing.field_proposer import FieldProposer
from ernie.reviewing.material import Material
from ernie.reviewing.options import NO_ENCODER, ReviewOptions
from ernie.reviewing.progress import Progress
from ernie.reviewing.proposals import QUEUE_LENGTH, Advice
from ernie.reviewing.quick_learner import Embed
from ernie.runtime import choose_device
from ernie.tasks import Example
from ernie.tasks.base import documents_of
from ernie.tasks.embedding import Embedding
from ernie.tasks.fields import Fields
from ernie.tasks.spec import SHORT_SEGMENT, resolve, tokenizer_of
from reader.corpus import Corpus
from tokenization.errors import InputError

SEGMENTS = 2  # of a document, its first and its last; the words are read whole
SCORED_AHEAD = 12


class Adviser:
    def __init__(self, material: Material, options: ReviewOptions) -> None:
        self._material, self._options = material, options
        model = load_model(options.for_loading(options.model)) if options.model else None
        self.proposer = (
            FieldProposer(material, model) if material.task == Fields.name else ClassProposer(material, model, None)
        )
        self._needs_encoder = not model and options.encoder != NO_ENCODER
        self._learnt: object = None

    def learn(self, progress: Progress, in_hand: Sequence[int] = ()) -> None:
        """`in_hand` are the documents that tabs are showing."""
        self.proposer.wanted = [*in_hand, *progress.next_scored(2)]
        state = progress.learnt, len(progress.skipped), self.proposer.reading(progress)[0] * (not self.proposer.start)
        if state != self._learnt:
            self.proposer.learn(progress)
            self._learnt = state

    def read_on(self, progress: Progress) -> bool:
        """A few seconds of slow work, if there is any. The encoder is fetched here, after the first proposals."""
        if self._needs_encoder and isinstance(self.proposer, ClassProposer):
            self._needs_encoder = False
            try:
                self.proposer.quick.embed = open_embedder(self._material.documents, self._options)
            except InputError as error:
                self.proposer.note = f"The proposals come from words alone. {error}"
        return self.proposer.read_on(progress)

    def advice(self, progress: Progress) -> Advice:
        proposer, start = self.proposer, self.proposer.start
        queues = {"teach": proposer.most_instructive(progress)}
        queues["unaccepted"] = list(islice(filter(progress.is_open, start.unaccepted if start else ()), QUEUE_LENGTH))
        heads = (
            number
            for both in zip(*(own + [-1] * QUEUE_LENGTH for own in queues.values()), strict=False)
            for number in both
        )
        numbers = [
            number
            for number in dict.fromkeys([*proposer.wanted, *heads, *progress.next_scored(SCORED_AHEAD)])
            if number >= 0
        ]
        score, (done, total) = proposer.score(progress), proposer.reading(progress)
        shown = score and {"metric": proposer.metric} | {
            key: getattr(score, key) for key in ("value", "low", "high", "documents")
        }
        state = "reading" if done < total else "ready"
        return Advice(
            queues, proposer.proposals(numbers), shown, state, done, total, len(progress.learnt), proposer.note
        )


def open_embedder(documents: Sequence[Example], options: ReviewOptions) -> Embed:
    """With the encoder that `ernie auto` would take, as it would read."""
    name = options.encoder or fetch_encoder(documents, choose_device(options.device, options.use_cuda), Budget(1))
    weights = load_weights(name)
    length = min(SHORT_SEGMENT, weights.config.max_segment_length)
    settings = replace(
        options.for_loading(name), max_seq_len=length, text_prefix=PREFIXES.get(name), repeat_input=False
    )
    spec = resolve(weights, tokenizer_of(weights, name), Embedding(), settings)
    spec = replace(spec, config=replace(spec.config, memory_len=0))
    return partial(_vectors, Predictor(spec, open_engine(spec, weights.tensors, settings)))


def _vectors(encoder: Predictor, examples: Sequence[Example]) -> np.ndarray:
    documents = documents_of(examples, Corpus.tokenize(examples, encoder.spec.tokenizer), range(len(examples)))
    read = zip(documents, read_segments(encoder.spec, encoder.engine, documents, SEGMENTS), strict=True)
    return np.array([encoder.task.decode(document, *own)["vector"] for document, own in read])
