"""How many documents like the training ones a candidate answers in a second, and the best blend that is fast enough."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from ernie.automl.blending import Choice
from ernie.automl.budget import Speed, rough_words
from ernie.automl.problem import BaseProblem, Problem
from ernie.automl.stages import BASELINE, Candidate
from ernie.inference.members import Batch
from ernie.tasks import Example

TIMED_DOCUMENTS, TIMED_WORDS = 300, 20_000  # about one of prediction's chunks
MARGIN = 1.15  # timings vary, and an encoder's is an estimate
GAVE_UP = (
    "To meet --min_speed, the model uses its slower members less or not at all. That can cost accuracy, and it may "
    "tell what is out of scope by the words alone."
)


class Timekeeper:
    """All its times are seconds for a document. An encoder's come from its pace while it learnt; others are timed."""

    def __init__(self, problem: BaseProblem, min_speed: float | None) -> None:
        self._problem, self._min_speed = problem, min_speed
        self._cheap_seconds = 0.0  # of the best blend without an encoder, with its scope and its answers
        self.seconds = 0.0  # of the latest choice
        self._gave_up = False  # whether a better blend than that was too slow

    @property
    def notes(self) -> list[str]:
        if not self._min_speed:
            return []
        if self._min_speed * self.seconds > 1:
            return [
                f"No model meets --min_speed {self._min_speed:g}. The stored one is the fastest, at about "
                f"{1 / self.seconds:,.0f} documents a second."
            ]
        return [GAVE_UP] if self._gave_up else []

    def choose(self) -> Choice:
        """The best blend of the candidates so far that is fast enough, or else the fastest."""
        allowed, tried = 1 / (MARGIN * self._min_speed) if self._min_speed else np.inf, []
        for choice in self._ever_faster(allowed):
            tried.append((self._seconds_of(choice), choice))
            if len(tried) == 1 and not any(one.expensive for one in self._problem.candidates.values()):
                self._cheap_seconds = tried[0][0]
            if tried[-1][0] <= allowed:
                break
        self.seconds, choice = min(tried, key=lambda one: one[0])
        self._gave_up = len(tried) > 1
        return choice

    def _ever_faster(self, allowed: float) -> Iterator[Choice]:
        problem, candidates = self._problem, self._problem.candidates
        yield problem.choose(candidates)
        cheap = {name: one for name, one in candidates.items() if not one.expensive}
        if len(cheap) < len(candidates):
            if isinstance(problem, Problem):
                yield replace(problem, spare_seconds=allowed - self._cheap_seconds).choose(candidates)
            yield problem.choose(cheap)
        if BASELINE in candidates and problem.labels_suffice:
            for count in range(len(cheap) - 1, 1, -1):  # the blends of the earlier stages
                yield problem.choose(dict(islice(cheap.items(), count)))
            yield problem.choose({BASELINE: candidates[BASELINE]})

    def _seconds_of(self, choice: Choice) -> float:
        candidates = self._problem.candidates
        if expensive := [name for name in choice.blend.members if candidates[name].expensive]:
            return self._cheap_seconds + sum(
                choice.asked.get(name, 1) * self.alone(candidates[name]) for name in expensive
            )
        return self._timed(lambda sample: list(choice.blend.stream(sample)))

    def alone(self, candidate: Candidate) -> float:
        if candidate.expensive or not isinstance(self._problem, Problem):
            return self._estimated(candidate.speed)
        return self._timed(lambda sample: candidate.member.decision_function(Batch(sample)))

    def _estimated(self, speed: Speed) -> float:
        """As the cascade reckons it, or one that was fitted to --min_speed could seem too slow here."""
        return float(speed.seconds(self._problem.lengths if len(self._problem) else self._lengths).mean())

    def _timed(self, answer: Callable[[Sequence[Example]], object]) -> float:
        count = int(np.searchsorted(np.cumsum(self._lengths), TIMED_WORDS))
        if not (sample := self._drawn[:count]):
            return self._estimated(Speed())
        began = time.perf_counter()
        answer(sample)
        return float((time.perf_counter() - began) / self._lengths[:count].sum() * self._lengths.mean())

    @cached_property
    def _drawn(self) -> list[Example]:
        examples = self._problem.texts_and_pool.examples
        rows = np.random.default_rng(0).permutation(len(examples))[:TIMED_DOCUMENTS]
        return [examples[row]._replace(label=None) for row in rows]

    @cached_property
    def _lengths(self) -> np.ndarray:
        """Of the drawn documents, in words, with the few that a segment's own marks cost."""
        return np.array([rough_words(one) + 2 for one in self._drawn] or [2])
