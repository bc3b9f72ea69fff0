"""What a model made of the unlabelled documents, for a user who has no score to go by."""

from typing import Any

import numpy as np

from ernie.automl.problem import BaseProblem, Problem
from ernie.inference.blend import BaseBlend
from ernie.linear.folds import covered
from ernie.linear.keywords import telling_words

TYPICAL, OPENING_CHARACTERS = 3, 200
MAX_SHOWN = 30  # classes in the log


def pool_scores(problem: Problem, blend: BaseBlend) -> np.ndarray | None:
    """[pool, K] by the blend's best member that scored the pool, NaN where it did not."""
    found = [own for name in blend.members if (own := problem.candidates[name].on_pool) is not None]
    return found[-1] if found and problem.pool else None


def class_overview(problem: BaseProblem, blend: BaseBlend) -> list[dict[str, Any]]:
    """For each class, the largest first: its share of the pool, its words, and the documents most surely of it."""
    if not (isinstance(problem, Problem) and problem.is_short_of_labels):
        return []
    if (scores := pool_scores(problem, blend)) is None:
        return []
    pool, scores = [problem.pool[row] for row in np.flatnonzero(covered(scores))], scores[covered(scores)]
    given, chances = blend.task.given(scores), blend.task.expected(scores)
    classes = []
    for column, words in enumerate(telling_words([one.text for one in pool], given) if pool else ()):
        surest = [pool[row] for row in np.argsort(-chances[:, column])[:TYPICAL] if given[row, column]]
        typical = [{"id": one.id, "opening": " ".join(one.text[:OPENING_CHARACTERS].split())} for one in surest]
        share = float(given[:, column].mean())
        classes.append({"label": blend.task.label_names[column], "share": share, "words": words, "typical": typical})
    return sorted(classes, key=lambda one: -one["share"])


def describe_classes(classes: list[dict[str, Any]]) -> str:
    shown = classes[:MAX_SHOWN]
    width = max(len(one["label"]) for one in [*shown, {"label": "Class"}])
    lines = [f"{'Class':<{width}}  share  words (and a typical document's id)"]
    for one in shown:
        example = f" ({one['typical'][0]['id']})" if one["typical"] else ""
        lines.append(f"{one['label']:<{width}}  {one['share']:>5.0%}  {', '.join(one['words'])}{example}".rstrip())
    more = f"all {len(classes):,} classes, with " if len(classes) > len(shown) else ""
    return "\n".join(
        [*lines, f"The report has {more}the typical documents. If a class looks wrong, describe it better."]
    )
