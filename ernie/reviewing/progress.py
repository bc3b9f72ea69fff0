"""Where a review stands, and which of its documents are kept for scoring.

The documents are in random order, and the first ones are the sample that scores the model. Whichever queue a person
met them in, no learner learns from them, and the next of them is slipped into the queue at every fourth turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile

from ernie.reviewing.material import Material, Value

SCORED_EVERY = 4
MAX_SCORED = 300  # at an accuracy of 0.9, their interval is 7 points wide


@dataclass(frozen=True)
class Progress:
    material: Material = field(compare=False)
    decided: dict[int, Value]  # by the document's number
    skipped: frozenset[int]

    @cached_property
    def labels(self) -> dict[int, Value]:
        """The input's, and then the decisions."""
        given = {number: value for number, value in self.material.given.items() if number not in self.decided}
        return given | self.decided

    @cached_property
    def scored(self) -> list[int]:
        """The sample's documents so far. It ends before the first that has no label yet."""
        most = min(MAX_SCORED, len(self.labels.keys() - self.material.seen_by_model) // SCORED_EVERY)
        return list(takewhile(self.labels.__contains__, islice(self._sample(), most)))

    @cached_property
    def learnt(self) -> dict[int, Value]:
        """The labels that may be learnt from."""
        scored = set(self.scored)
        return {number: value for number, value in self.labels.items() if number not in scored}

    @cached_property
    def is_scoring_due(self) -> bool:
        own = sum(number in self.decided for number in self.scored)
        turn = len(self.decided.keys() - self.material.seen_by_model) + 1
        return len(self.scored) < MAX_SCORED and SCORED_EVERY * (own + 1) <= turn

    def next_scored(self, count: int) -> list[int]:
        """The sample's next documents, which have no label."""
        return list(islice((number for number in self._sample() if number not in self.labels), count))

    def is_open(self, number: int) -> bool:
        """Whether it is still to be labelled."""
        return number not in self.labels and number not in self.skipped

    def _sample(self) -> Iterator[int]:
        """Without those whose labels the starting model may have learnt."""
        numbers, trained_on = range(len(self.material.documents)), self.material.seen_by_model
        return (
            number
            for number in numbers
            if number not in trained_on and (number in self.labels or number not in self.skipped)
        )
