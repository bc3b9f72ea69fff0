"""What a search can learn from besides labelled documents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ernie.tasks import Example, Task
from ernie.tasks.multi_label import MultiLabel

FEW_PER_LABEL, FEW_DOCUMENTS = 5, 70  # labelled documents


@dataclass(frozen=True)
class Guidance:
    names: Mapping[str, str] = field(default_factory=dict)  # by --label_names, each one's description or ""
    pool: Sequence[Example] = ()  # unlabelled documents in random order, none a near-duplicate of another
    notes: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.names or self.pool)

    def outweighs(self, labelled: int, labels: int) -> bool:
        """Whether the pool has more to teach than so many labelled documents."""
        return labelled < min(max(FEW_PER_LABEL * labels, FEW_DOCUMENTS), len(self.pool))

    def as_examples(self) -> list[Example]:
        """Each description, labelled with its name."""
        return [Example(name, text or name, None, name, "--label_names") for name, text in self.names.items()]

    def names_as_rows(self, task: type[Task]) -> list[Example]:
        """Rows that make a task have every named class."""
        rows = self.as_examples()
        return [one._replace(label=[one.label]) for one in rows] if issubclass(task, MultiLabel) else rows


NO_GUIDANCE = Guidance()
