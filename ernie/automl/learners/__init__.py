"""The ways of training that `ernie auto` tries. docs/architecture.md shows how to add one."""

from ernie.automl.learners.base import CrossValidatedLearner, Learner
from ernie.automl.learners.columns import ColumnTrees, LinearColumns
from ernie.automl.learners.field_encoder import FieldEncoder
from ernie.automl.learners.field_words import FieldWords
from ernie.automl.learners.frozen import FrozenEncoder
from ernie.automl.learners.passages import StrongestPassages
from ernie.automl.learners.self_trained import SelfTrainedWords
from ernie.automl.learners.tuned import TunedEncoder
from ernie.automl.learners.word_vectors import StaticWordVectors
from ernie.automl.learners.words import WordsAndCharacters

# Cheapest first, so that a usable model exists early.
LEARNERS: list[Learner] = [
    WordsAndCharacters(),
    SelfTrainedWords(),
    LinearColumns(),
    ColumnTrees(),
    StrongestPassages(),
    StaticWordVectors(),
    FrozenEncoder(),
    TunedEncoder(),
    FieldWords(),
    FieldEncoder(),
]

__all__ = ["LEARNERS", "CrossValidatedLearner", "Learner"]
