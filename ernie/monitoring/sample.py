"""A random sample of a stream's distinct texts, in memory that does not grow with the stream."""

import heapq
from dataclasses import dataclass, field

from ernie.tasks import Example, Prediction
from reader.corpus import text_hash

OPENING, ENDING = 4000, 1000  # the characters that are kept of a long text
MAX_IDS = 100


@dataclass
class SampledText:
    example: Example
    answer: Prediction  # only its labels and whether it is in scope
    copies: int = 0
    ids: list[str | int] = field(default_factory=list)  # of the first copies


class DistinctSample:
    """It keeps the texts with the highest hashes, so neither the order of the rows nor copies change the choice."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._hashes: list[bytes] = []  # a heap
        self._kept: dict[bytes, SampledText] = {}

    def add(self, example: Example, answer: Prediction) -> None:
        if (key := text_hash(example)) not in self._kept:
            if len(self._hashes) == self._size:
                if key < self._hashes[0]:
                    return
                del self._kept[heapq.heappop(self._hashes)]
            heapq.heappush(self._hashes, key)
            second = example.text_b and _shortened(example.text_b)
            brief: Prediction = {name: answer[name] for name in ("label", "labels", "in_scope") if name in answer}
            self._kept[key] = SampledText(Example(example.id, _shortened(example.text), second, None, ""), brief)
        kept = self._kept[key]
        kept.copies += 1
        if kept.copies <= MAX_IDS:
            kept.ids.append(example.id)

    def texts(self) -> list[SampledText]:
        return [self._kept[key] for key in sorted(self._kept)]


def _shortened(text: str) -> str:
    return text if len(text) <= OPENING + ENDING else f"{text[:OPENING]} {text[-ENDING:]}"
