"""The linear member of a blend for fields. It proposes the values that every member then scores."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ernie.inference.members import Batch, Member, tensors_under
from ernie.linear.fields.cues import Cues
from ernie.linear.fields.known_values import KnownValues
from ernie.linear.fields.proposal_features import ProposalFeatures, proposal_features
from ernie.linear.fields.ranker import Ranker
from ernie.linear.fields.tagger import Tagger
from ernie.linear.word_model import WordModel
from ernie.options import LoadOptions
from ernie.tasks.fields.answers import ScoredValues
from ernie.tasks.fields.field import Field
from ernie.tasks.fields.proposals import Proposal, propose
from ernie.tasks.fields.text import FieldText
from ernie.tasks.logistic import logit
from ernie.tasks.numerics import softmax
from ernie.weights.tensor_files import Tensors

PROPOSED = "proposed values"  # the feature of a batch that this member sets


def field_texts(batch: Batch) -> list[FieldText]:
    return batch.feature("field texts", lambda: [FieldText(example.text) for example in batch.examples])


def proposed_values(batch: Batch) -> list[ScoredValues]:
    """For each document. The linear member must have read the batch first."""
    return batch.feature(PROPOSED, list)


def proposals_for(
    fields: Sequence[Field], cues: Cues, tagger: Tagger, known: KnownValues
) -> tuple[list[Proposal], ProposalFeatures]:
    """Those of the fields that a passage states, by field and value."""
    logits, proposals = tagger.logits(cues), list[Proposal]()
    for number, field in enumerate(fields):
        if field.type != "choice":
            own = propose(number, field, cues.text, logits[:, number])
            own += known.proposals(number, cues.text, own) if field.type == "text" else []
            proposals += sorted(own, key=lambda one: one.value.key)
    return proposals, proposal_features(fields, proposals, cues, logits, known)


def choice_odds(field: Field, scores: np.ndarray) -> np.ndarray:
    """A word model's [documents, K] -> [documents, choices]. Where one applies, a last class stands for none."""
    return scores if field.several else logit(softmax(scores))[:, :-1]


def scored_values(
    fields: Sequence[Field],
    text: FieldText,
    proposals: list[Proposal],
    scores: np.ndarray,
    choices: dict[int, np.ndarray],
) -> ScoredValues:
    """`choices` has one document's log odds, by the number of their field."""
    chosen = [one for number in choices for one in propose(number, fields[number], text, np.zeros(0))]
    return ScoredValues.of([*proposals, *chosen], np.concatenate([scores, *choices.values()]), pooled=True)


@dataclass(frozen=True, eq=False)
class FieldWordsMember(Member):
    kind = "field_words"

    fields: list[Field]
    tagger: Tagger
    known: KnownValues
    ranker: Ranker
    choices: dict[int, WordModel]  # by the number of their field

    def decision_function(self, batch: Batch) -> np.ndarray:
        """[values of all the documents, 1]"""
        odds = {
            number: choice_odds(self.fields[number], own.scores(batch.words)) for number, own in self.choices.items()
        }
        found = []
        for row, text in enumerate(field_texts(batch)):
            proposals, features = proposals_for(self.fields, Cues(text), self.tagger, self.known)
            choices = {number: own[row] for number, own in odds.items()}
            found.append(scored_values(self.fields, text, proposals, self.ranker.scores(features), choices))
        proposed_values(batch)[:] = found
        return np.concatenate([own.scores for own in found])[:, None]

    def save(self, folder: Path) -> tuple[dict[str, Any], Tensors]:
        tensors = {"tagger.slots": self.tagger.slots, "tagger.matrix": self.tagger.matrix}
        tensors |= {"ranker.slots": self.ranker.slots, "ranker.weights": self.ranker.weights}
        for number, model in self.choices.items():
            tensors |= {f"choice_{number}/{name}": tensor for name, tensor in model.tensors().items()}
        fields = [asdict(field if field.choices else replace(field, spellings={})) for field in self.fields]
        return {"fields": fields, "known": asdict(self.known)}, tensors

    @classmethod
    def load(cls, folder: Path, settings: dict[str, Any], tensors: Tensors, options: LoadOptions) -> "FieldWordsMember":
        fields = [Field(**own) for own in settings["fields"]]
        return cls(
            fields,
            Tagger(tensors["tagger.slots"], tensors["tagger.matrix"]),
            KnownValues(**settings["known"]),
            Ranker(tensors["ranker.slots"], tensors["ranker.weights"]),
            {
                number: WordModel.of_tensors(tensors_under(f"choice_{number}", tensors))
                for number, field in enumerate(fields)
                if field.choices
            },
        )
