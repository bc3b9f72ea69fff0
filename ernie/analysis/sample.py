"""A random sample of a stream of documents, of bounded size."""

import heapq
import random

from ernie.tasks import Example

MAX_CHARACTERS = 200_000  # of one text
MIN_COST = 40  # in tokens: holding and vectorizing a short document is not free


class Sample:
    """Every document draws a number, and those with the highest stay while they fit in the budget."""

    def __init__(self, budget: int, seed: int) -> None:
        self.shortened = 0
        self._room, self._generator = budget, random.Random(seed)
        self._kept: list[tuple[float, int, Example]] = []
        self._highest_dropped = -1.0

    def offer(self, example: Example, tokens: int) -> None:
        draw = self._generator.random()
        characters = max(len(example.text), len(example.text_b or ""))
        if characters > MAX_CHARACTERS:
            self.shortened += 1
            tokens = tokens * MAX_CHARACTERS // characters
            text, text_b = example.text[:MAX_CHARACTERS], example.text_b and example.text_b[:MAX_CHARACTERS]
            example = example._replace(text=text, text_b=text_b)
        if draw <= self._highest_dropped:  # or short documents would fill the gaps, and bias the sample
            return
        cost = max(tokens, MIN_COST)
        heapq.heappush(self._kept, (draw, cost, example))
        self._room -= cost
        while self._room < 0:
            self._highest_dropped, freed, _ = heapq.heappop(self._kept)
            self._room += freed

    def examples(self) -> list[Example]:
        """In random order."""
        return [example for _, _, example in sorted(self._kept, key=lambda kept: kept[0])]
