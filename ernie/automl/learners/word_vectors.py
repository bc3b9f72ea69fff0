"""A word model that knows what the encoder knows of single words, and so also of words that no training text has."""

import numpy as np
from scipy import sparse

from ernie.automl.budget import Budget
from ernie.automl.encoders import OPENING_SECONDS, SearchEncoder, open_encoder
from ernie.automl.learners.base import Learner
from ernie.automl.problem import Problem
from ernie.automl.stages import Candidate, StageResult
from ernie.automl.vector_reader import VectorReader
from ernie.inference.members.words import WordMember
from ernie.linear.vector_heads import HeadFitter
from ernie.linear.word_vectors import Lexicon, WordVectors, extend_by_embeddings
from ernie.tasks import Example
from ernie.tasks.base import documents_of
from reader.corpus import Corpus
from reader.terms import Words

MAX_READ = 8000  # words; the rarer ones' vectors are estimated from their tokens' embeddings
CHUNKS = 16  # the clock is checked after each
READING_SHARE = 0.04  # of the time limit
MIN_TERMS = 8


class StaticWordVectors(Learner[Problem]):
    name = "word_vectors"

    def applies(self, problem: Problem) -> bool:
        if problem.is_short_of_labels or problem.options.combine == "max":
            return False
        return problem.examples[0].text_b is None  # a sum of words cannot compare two texts

    def estimate_seconds(self, problem: Problem) -> float:
        return OPENING_SECONDS

    def time_share(self, problem: Problem) -> float:
        return 0.2

    def learn(self, problem: Problem, budget: Budget) -> StageResult:
        began, encoder = budget.spent, open_encoder(problem, budget)
        if isinstance(encoder, str):
            return StageResult()  # the frozen encoder's stage says why
        tokenizer, words = encoder.spec.tokenizer, problem.texts.words
        lexicon = Lexicon.of(words, tokenizer.spell(range(tokenizer.vocab_size)), problem.targets.shape[1])
        if len(lexicon.texts) < MIN_TERMS:
            return StageResult()
        vectors = WordVectors(lexicon, _vectors_of(lexicon, encoder, budget))
        fitter = HeadFitter(problem.task, vectors.of_documents(words), problem.supervision)
        rows = np.arange(len(problem))
        heads = {"fitted": fitter.regression(rows)}
        if len(problem.names) > 1:
            heads["names"] = fitter.label_names(rows, vectors.of_documents(Words.of(problem.names)))
        head, _ = fitter.blend(heads, rows)
        member, title = WordMember(vectors.with_head(head.fit)), f"Word vectors from {encoder.title}"
        return StageResult({self.name: Candidate(title, head.out_of_fold, member, budget.spent - began)})


def _vectors_of(lexicon: Lexicon, encoder: SearchEncoder, budget: Budget) -> np.ndarray:
    """[terms, H]. The encoder reads each of the commonest as a text of its own, without its longer prefix."""
    examples = [Example(0, text, None, None, "") for text in lexicon.texts]
    corpus, reader = Corpus.tokenize(examples, encoder.spec.tokenizer), VectorReader(encoder, budget)
    deadline, most, read = budget.spent + READING_SHARE * budget.limit, min(MAX_READ, len(examples)), []
    for rows in np.array_split(np.arange(most), min(CHUNKS, most)):
        read.append(reader.of_documents(documents_of(examples, corpus, rows), with_prefix=False))
        if budget.spent > deadline:
            break
    table, shares = encoder.weights.tensors["encoder.words.weight"], 1 / np.maximum(corpus.lengths, 1)
    weights = np.repeat(shares, corpus.lengths).astype(np.float32)
    means = sparse.csr_matrix((weights, corpus.tokens, corpus.bounds[::2]), (len(examples), len(table)))
    return extend_by_embeddings(np.concatenate(read), means @ np.asarray(table, np.float32))
