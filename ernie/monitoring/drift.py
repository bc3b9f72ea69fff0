"""`ernie drift`: one pass over unlabelled documents, which keeps counts of all and a sample of their texts."""

from collections.abc import Iterator
from itertools import tee
from typing import Any, NamedTuple

from ernie.inference.predictor import BasePredictor
from ernie.monitoring.drift_verdict import AnswerCounts, drift_verdict
from ernie.monitoring.options import DriftOptions
from ernie.monitoring.sample import MAX_IDS, DistinctSample
from ernie.monitoring.themes import Theme, find_themes
from ernie.runtime.logs import counted
from ernie.splits import near_duplicates
from ernie.tasks import Example
from ernie.tasks.labelling import LabellingTask
from tokenization.errors import InputError

MAX_TESTED, MAX_CLUSTERED = 5000, 2000  # distinct texts: of all, and of those out of scope


class Drift(NamedTuple):
    result: dict[str, Any]  # what the command prints
    themes: list[Theme]  # those of the result, with their texts


def find_drift(model: BasePredictor, examples: Iterator[Example], options: DriftOptions) -> Drift:
    if not isinstance(model.task, LabellingTask):
        raise InputError(
            f"--model {options.model}: it is for {model.task.name}, and only a classifier can tell which documents are "
            "unlike its training data. Label some new documents, and score them with `ernie eval`."
        )
    if (scope := getattr(model, "scope", None)) is None:
        raise InputError(
            f"--model {options.model}: it keeps no record of what its training documents were like. Train it again "
            "with `ernie auto`, with --out_of_scope_rate above 0 as it is by default, and enough labelled documents."
        )
    counts, tested, strangers = AnswerCounts(), DistinctSample(MAX_TESTED), DistinctSample(MAX_CLUSTERED)
    ours, theirs = tee(examples)
    for answer, example in zip(counted(model.stream(theirs, options.batch_size)), ours, strict=True):
        counts.add(answer)
        tested.add(example, answer)
        if not answer["in_scope"]:
            strangers.add(example, answer)
    sample, clustered = tested.texts(), strangers.texts()
    groups = near_duplicates([one.example for one in sample])
    result = drift_verdict([one.answer for one in sample], scope, groups, counts)
    familiar = [f"{one.example.text} {one.example.text_b or ''}" for one in sample if one.answer["in_scope"]]
    themes = find_themes(clustered, familiar[:MAX_CLUSTERED])
    scale = counts.strangers / max(sum(one.copies for one in clustered), 1)  # 1, unless they are only a sample
    result["themes"] = [
        {
            "words": theme.words,
            "documents": round(scale * theme.documents),
            "ids": [one for text in theme.texts for one in text.ids][:MAX_IDS],
        }
        for theme in themes
    ]
    return Drift(result, themes)
