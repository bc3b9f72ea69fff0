"""What the learner tells the desk: its queues, its proposals, and its score."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ernie.reviewing.progress import Progress
from ernie.tasks import Example, Prediction
from ernie.tasks.intervals import Score

QUEUE_LENGTH = 40
MIN_SCORED = 5

Proposal = dict[str, Any]  # its `value`, and what the page shows beside that


@dataclass(frozen=True)
class Advice:
    queues: dict[str, list[int]] = field(default_factory=dict)  # the first documents of each
    proposals: dict[int, Proposal] = field(default_factory=dict)
    score: dict[str, Any] | None = None
    state: str = "starting"
    done: int = 0  # of the documents that it is reading
    total: int = 0
    learnt_from: int = 0
    message: str = ""

    def may_find_unaccepted(self, progress: Progress) -> bool:
        """Whether the model has documents left to answer, or had more unaccepted ones than this queue holds."""
        queue = self.queues.get("unaccepted", [])
        return self.state != "ready" or (len(queue) == QUEUE_LENGTH and not any(map(progress.is_open, queue)))


class Proposer(ABC):
    """A quick learner for one kind of task, together with the model that the review started from, if any."""

    metric: str
    note = ""  # for the page, on anything that it has to do without
    wanted: Sequence[int] = ()  # the documents that the page needs next

    @abstractmethod
    def learn(self, progress: Progress) -> None:
        """From `progress.learnt`, and from no other label."""

    @abstractmethod
    def read_on(self, progress: Progress) -> bool:
        """Does a second or two of its slow work, and says whether there was any."""

    @abstractmethod
    def reading(self, progress: Progress) -> tuple[int, int]:
        """How many documents that work has read, and of how many."""

    @abstractmethod
    def most_instructive(self, progress: Progress) -> list[int]:
        """At most QUEUE_LENGTH open documents."""

    @abstractmethod
    def proposals(self, numbers: Sequence[int]) -> dict[int, Proposal]:
        """For those of them that it can answer without slow work."""

    @abstractmethod
    def score(self, progress: Progress) -> Score | None:
        """On `progress.scored`."""

    @abstractmethod
    def stream(self, examples: Iterable[Example]) -> Iterator[Prediction]:
        """Its answers, as a stored model gives them. They are empty while it has nothing to go by."""
