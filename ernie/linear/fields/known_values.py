"""The values that the training sheet has. A customer or a governing law often comes again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz, process

from ernie.tasks.fields.field import Field
from ernie.tasks.fields.mentions import Value
from ernie.tasks.fields.proposals import Located, Proposal, text_value
from ernie.tasks.fields.text import MIN_FUZZY_LENGTH, FieldText

MAX_KNOWN = 2000  # of one field, the commonest
MAX_PLACES = 4  # at which one known value is proposed
MAX_MATCHED, MIN_SIMILARITY = 6, 82  # proposals that are compared with the known values; RapidFuzz's ratio


@dataclass(frozen=True)
class KnownValues:
    counts: list[dict[str, int]]  # for each field, how many documents have each key
    typed_as: list[dict[str, str]]  # for each field, the sheet's key for a passage that it spells otherwise

    @classmethod
    def of(cls, fields: Sequence[Field], documents: Iterable[tuple[FieldText, Located]]) -> "KnownValues":
        counts = [Counter[str]() for _ in fields]
        typed_as: list[dict[str, Counter[str]]] = [defaultdict(Counter) for _ in fields]
        for text, located in documents:
            for number, field in enumerate(fields):
                for value, spans in zip(located.values[number], located.spans[number], strict=True):
                    counts[number][value.key] += 1
                    if spans and field.type == "text":
                        typed_as[number][text.key_of(*spans[0])][value.key] += 1
        usual = [{key: own.most_common(1)[0][0] for key, own in found.items()} for found in typed_as]
        return cls(
            [dict(own.most_common(MAX_KNOWN)) for own in counts],
            [{key: typed for key, typed in own.items() if typed != key} for own in usual],
        )

    def proposals(self, number: int, text: FieldText, proposed: Sequence[Proposal]) -> list[Proposal]:
        """For a field of text: the known values that the document has, or that its best spans nearly are."""
        counts, found, spans = self.counts[number], [], {one.span for one in proposed}
        for key in counts:
            places = text.occurrences(key)
            for span in (*places[: MAX_PLACES - 1], *places[MAX_PLACES - 1 :][-1:]):
                if span not in spans:
                    found.append(Proposal(number, text_value(text, *span), span))
        for proposal in proposed[:MAX_MATCHED]:
            key = proposal.value.key
            if typed := self.typed_as[number].get(key):
                found.append(proposal._replace(value=Value(typed, proposal.value.shown), reading="as typed"))
            elif key not in counts and len(key) >= MIN_FUZZY_LENGTH:  # noqa: SIM102
                if match := process.extractOne(key, counts.keys(), scorer=fuzz.ratio, score_cutoff=MIN_SIMILARITY):
                    reading = f"like {int(match[1] // 6)}"
                    found.append(proposal._replace(value=Value(match[0], proposal.value.shown), reading=reading))
        return found
