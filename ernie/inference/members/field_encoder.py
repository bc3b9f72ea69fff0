"""An encoder that was fine-tuned to tag fields, as a member of a blend. It reads the passages of the likely values."""

from dataclasses import dataclass

import numpy as np

from ernie.inference.loop import read_segments
from ernie.inference.members.base import Batch
from ernie.inference.members.encoder import EncoderMember
from ernie.inference.members.field_words import field_texts, proposed_values
from ernie.tasks import Example
from ernie.tasks.base import documents_of
from ernie.tasks.fields.answers import ScoredValues
from ernie.tasks.fields.proposals import span_scores
from ernie.tasks.fields.tagging import word_logits
from ernie.tasks.fields.text import FieldText, Span
from reader.corpus import Corpus

BEFORE, AFTER = 24, 16  # words around a value
MIN_WORDS, MAX_SHARE = 400, 0.15  # it may read so many words of a document, or that share of a long one
MIN_SCORE, MAX_BEHIND = -5.0, 5.0  # a value that the linear member scores lower, or further behind, is not worth it
UNREAD = -8.0  # the score of a value that was not read, and the least of one that was


def excerpts(text: FieldText, values: ScoredValues) -> list[Span]:
    """Around the likeliest values, for as long as the words last. Those that touch are joined."""
    best: dict[int, float] = {}
    for one, score in zip(values.proposals, values.scores, strict=True):
        best.setdefault(one.field, score)
    read, room = np.zeros(len(text) + 1, bool), max(MIN_WORDS, MAX_SHARE * len(text))
    behind = np.array([best[one.field] for one in values.proposals]) - values.scores
    for at in np.argsort(behind - values.scores / 2, kind="stable"):
        if (span := values.proposals[at].span) and values.scores[at] > MIN_SCORE and behind[at] < MAX_BEHIND:
            words = read[max(span[0] - BEFORE, 0) : min(span[1] + AFTER + 1, len(text))]
            if (more := len(words) - words.sum()) <= room:
                words[:], room = True, room - more
    edges = np.flatnonzero(np.diff(read, prepend=False)).reshape(-1, 2)
    return [(first, stop - 1) for first, stop in edges.tolist()]


def excerpt_example(text: FieldText, span: Span) -> Example:
    return Example(0, text.text[text.starts[span[0]] : text.ends[span[1]]], None, None, "")


@dataclass(frozen=True, eq=False)
class FieldEncoderMember(EncoderMember):
    kind = "field_encoder"

    def decision_function(self, batch: Batch) -> np.ndarray:
        """[values of all the documents, 1]. A choice has no passage, and gets 0."""
        texts, proposed, spec = field_texts(batch), proposed_values(batch), self.predictor.spec
        parts = [(row, span) for row, pair in enumerate(zip(texts, proposed, strict=True)) for span in excerpts(*pair)]
        examples = [excerpt_example(texts[row], span) for row, span in parts]
        documents = documents_of(examples, Corpus.tokenize(examples, spec.tokenizer, True), range(len(parts)))
        scores = [np.array([UNREAD * bool(one.span) for one in own.proposals]) for own in proposed]
        read = read_segments(spec, self.predictor.engine, documents) if parts else []
        for (row, (first, last)), document, (_, scored) in zip(parts, documents, read, strict=True):
            starts, ends = (
                own[first : last + 1] - texts[row].starts[first] for own in (texts[row].starts, texts[row].ends)
            )
            logits = word_logits(document, scored, starts, ends)
            for at, (number, _, span, _) in enumerate(proposed[row].proposals):
                if span and first <= span[0] and span[1] <= last:
                    scores[row][at] = max(span_scores(logits[:, number], *np.array([span]).T - first)[0], UNREAD)
        return np.concatenate(scores)[:, None]

    def passage_scores(self, batch: Batch) -> None:  # type: ignore[override]
        return None
