"""The trained model that a review starts from. It answers each document once, those that are needed first."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Generic, TypeVar

from ernie.inference.predictor import BasePredictor
from ernie.reviewing.material import Material
from ernie.reviewing.progress import Progress
from ernie.tasks import Example, Prediction

CHUNK_CHARACTERS, CHUNK_DOCUMENTS = 20_000, 200  # a second or two of a small encoder

Kept = TypeVar("Kept")


def first_chunk(documents: list[Example], numbers: Iterable[int], most_characters: int = CHUNK_CHARACTERS) -> list[int]:
    """The first few of those documents, and at least one if there is any."""
    chunk, characters = dict[int, None](), 0
    for number in numbers:
        chunk[number], characters = None, characters + min(len(documents[number].text), most_characters)
        if characters >= CHUNK_CHARACTERS or len(chunk) == CHUNK_DOCUMENTS:
            break
    return list(chunk)


class StartingModel(Generic[Kept]):
    def __init__(self, model: BasePredictor, material: Material, keep: Callable[[Prediction], Kept]) -> None:
        """`keep` takes from an answer what is worth its memory."""
        self.model, self._material, self._keep = model, material, keep
        self.answers: dict[int, Kept] = {}
        self.unaccepted: list[int] = []

    def read_on(self, first: Iterable[int], progress: Progress) -> bool:
        """Answers a few more documents, and says whether any were left."""
        everything = filter(progress.is_open, range(len(self._material.documents)))
        wanted = (number for number in chain(first, everything) if number not in self.answers)
        chunk = first_chunk(self._material.documents, wanted)
        found = self.model.stream((self._material.documents[number] for number in chunk), explain=True)
        for number, answer in zip(chunk, found, strict=True):
            self.answers[number] = self._keep(answer)
            self.unaccepted += [number] * (not is_accepted(answer))
        return bool(chunk)

    def reading(self, progress: Progress) -> tuple[int, int]:
        left = sum(
            number not in self.answers and progress.is_open(number) for number in range(len(self._material.documents))
        )
        return len(self.answers), len(self.answers) + left


def is_accepted(answer: Prediction) -> bool:
    """Whether all of it is. A model without a precision target accepts whatever is in scope."""
    if "fields" in answer:
        judged = (*(one for own in answer["fields"].values() for one in own), *answer["empty"].values())
        return all(one.get("accepted", True) for one in judged)
    marks = answer.get("accepted", True)
    return answer.get("in_scope", True) and (all(marks.values()) if isinstance(marks, dict) else marks)
