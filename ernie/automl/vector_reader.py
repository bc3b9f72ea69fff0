"""The frozen encoder as learners run it: in int8 where there is much to read, and its vectors stay nearly the same."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ernie.automl.budget import Budget, rough_words
from ernie.automl.encoders import SearchEncoder
from ernie.inference.loop import answer
from ernie.inference.predictor import Predictor, open_engine
from ernie.tasks import Example
from ernie.tasks.base import Document
from ernie.tasks.embedding import Embedding

log = logging.getLogger(__name__)

INT8_WORDS = 80_000  # about a minute's reading on a core; for less, exact answers are worth more than the time
COMPARED_TEXTS, COMPARED_CHARACTERS = 24, 200
MAX_INT8_ERROR = 0.15  # of the spread of the texts' vectors; sentence encoders have 0.05 to 0.1


class VectorReader:
    def __init__(self, encoder: SearchEncoder, budget: Budget) -> None:
        self._encoder, self._spec = encoder, replace(encoder.spec, task=Embedding())
        self._engine = open_engine(self._spec, encoder.weights.tensors, encoder.problem.options)
        with budget.paused():  # the first use compiles the CPU's kernels, which is start-up
            self.of_texts(["a"])
        self.int8 = encoder.problem.texts.feature(("int8", encoder.name), lambda: self._suits_int8(budget))
        self._engine.use_int8(self.int8)

    def of_documents(self, documents: Sequence[Document], with_prefix: bool = True) -> np.ndarray:
        """[documents, H]. The prefix is the text that some encoders expect before each segment."""
        spec = self._spec
        if not with_prefix:
            spec = replace(spec, reading=replace(spec.reading, text_prefix=None))
        return np.array([one["vector"] for one in answer(spec, self._engine, documents)], np.float32)

    def of_texts(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, H]"""
        examples = (Example(0, text or "?", None, None, "") for text in texts)
        return np.array([one["vector"] for one in Predictor(self._spec, self._engine).stream(examples)], np.float32)

    def _suits_int8(self, budget: Budget) -> bool:
        options, examples = self._encoder.problem.options, self._encoder.problem.texts_and_pool.examples
        if options.int8 is not None:
            return options.int8 and self._engine.use_int8(warn=True)
        if options.use_amp or sum(map(rough_words, examples)) < INT8_WORDS:
            return False
        texts = [one.text[:COMPARED_CHARACTERS] for one in examples[:: 1 + len(examples) // COMPARED_TEXTS]]
        exact = self.of_texts(texts)
        if not self._engine.use_int8():
            return False
        with budget.paused():  # its kernels too
            self.of_texts(["a"])
        agrees = np.linalg.norm(self.of_texts(texts) - exact) < MAX_INT8_ERROR * np.linalg.norm(exact - exact.mean(0))
        log.info("In int8 the encoder's vectors %s.", "hardly change, so it is used" if agrees else "change too much")
        return bool(agrees)
