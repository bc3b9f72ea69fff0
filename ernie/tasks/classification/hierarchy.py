"""The tree that labels form when they are paths: an answer's probability, acceptance and scores at each level."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np

from ernie.tasks.base import Prediction
from ernie.tasks.calibration import NEVER, Acceptance, cut_among
from ernie.tasks.classification.paths import Separator
from ernie.tasks.labelling import in_scope
from reader.tables.table import excerpt, listing
from tokenization.errors import InputError

Node = tuple[str, ...]  # its names from the top
SETTLED = 1.5  # outranks every probability: the level is accepted anyway, because a deeper one is


class Hierarchy:
    """A node's probability is the sum of those of the labels at or under it. Levels count from 0 here."""

    def __init__(self, labels: Sequence[str], separator: Separator) -> None:
        self.separator, self.parts = separator, cache(separator.parts)
        self._labels = labels
        self._names: dict[Node, str] = {self.parts(label): label for label in labels}
        members: dict[Node, list[int]] = defaultdict(list)
        for index, label in enumerate(labels):
            for node, name in zip(self.nodes(label), separator.prefixes(label), strict=False):
                members[node].append(index)
                self._names.setdefault(node, name)
        self._members = {node: np.array(own) for node, own in members.items()}
        self._parents = {node[:-1] for node in members}
        self.depth = max(map(len, members), default=0)

    def check(self) -> None:
        flag = f"--hierarchy_separator {self.separator.given!r}"
        if self.depth < 2:
            raise InputError(
                f"{flag}: no label has it between two names. The labels are {listing(self._labels, most=5)}. Give "
                "what stands between their levels, or leave the flag out."
            )
        for label in self._labels:
            if not self.parts(label):
                raise InputError(f"{flag}: the label {excerpt(label)} has no name. Give it one.")
            if (other := self._names[self.parts(label)]) != label:
                raise InputError(f"{flag}: {excerpt(label)} and {excerpt(other)} are one path. Spell them alike.")

    def nodes(self, label: str) -> list[Node]:
        parts = self.parts(label)
        return [parts[: level + 1] for level in range(len(parts))]

    def path(self, label: str, probabilities: np.ndarray) -> list[Prediction]:
        """`probabilities` is [labels]."""
        path, above = [], 1.0
        for node in self.nodes(label):
            above = min(above, float(probabilities[self._members[node]].sum()))  # sums round differently
            path.append({"label": self._names[node], "probability": above})
        return path

    def marked(self, answer: Prediction, levels: Sequence[dict[str, float]]) -> list[Prediction]:
        """The path of an answer whose whole label has been judged, with `accepted` at each level."""
        return [
            step | {"accepted": mark}
            for step, mark in zip(
                answer["path"], self._marks(answer, [one["threshold"] for one in levels]), strict=True
            )
        ]

    def _marks(self, answer: Prediction, thresholds: Sequence[float]) -> list[bool]:
        open_steps = answer["path"][: self._open_levels(answer)]
        sure = [level for level, step in enumerate(open_steps) if step["probability"] >= thresholds[level]]
        return [answer["accepted"] or level <= max(sure, default=-1) for level in range(len(answer["path"]))]

    def _open_levels(self, answer: Prediction) -> int:
        """How many may be accepted without the whole label. A node without children says no less than the label."""
        return (len(answer["path"]) - (self.parts(answer["label"]) not in self._parents)) * in_scope(answer)

    def fitted_levels(
        self,
        precision: float,
        expected: Sequence[str],
        answers: Sequence[Prediction],
        groups: np.ndarray,
        as_served: Sequence[Prediction],
    ) -> list[dict[str, float]]:
        """Each level's `threshold` and `coverage`, from answers whose whole labels have been judged.

        It goes up from the deepest level. What is accepted further down is accepted here too, and is right here at
        least as often. The threshold adds as many other answers as the precision of them all allows.
        """
        thresholds = [NEVER] * self.depth

        def outcomes(found: Sequence[Prediction], level: int) -> np.ndarray:
            """[answers that may be accepted at this level, 3]: the probability, whether it is right, and the row."""
            rows = []
            for row, answer in enumerate(found):
                settled = level < len(answer["path"]) and self._marks(answer, thresholds)[level]
                if settled or level < self._open_levels(answer):
                    chance = SETTLED if settled else answer["path"][level]["probability"]
                    rows.append((chance, self._is_right(expected[row], answer, level), row))
            return np.reshape(rows, (-1, 3))

        for level in reversed(range(self.depth - 1)):
            cut = cut_among(precision, outcomes(answers, level), outcomes(as_served, level), groups)
            thresholds[level] = cut.threshold
        marks = [self._marks(answer, thresholds) for answer in as_served]
        return [
            {"threshold": threshold, "coverage": fmean([own[level] for own in marks if level < len(own)] or [0])}
            for level, threshold in enumerate(thresholds)
        ]

    def _is_right(self, expected: str, answer: Prediction, level: int) -> bool:
        """For a level that one of them has."""
        return self.parts(expected)[: level + 1] == self.parts(answer["label"])[: level + 1]

    def metrics(self, expected: Sequence[str], answers: Sequence[Prediction], decides: bool) -> list[dict[str, Any]]:
        """For each level. Accuracy is among the documents whose label reaches it, coverage among such answers."""
        levels, pairs = [], list(zip(expected, answers, strict=True))
        for level in range(self.depth):
            right = [self._is_right(*pair, level) for pair in pairs if level < len(self.parts(pair[0]))]
            scores = {"level": level + 1, "documents": len(right), "accuracy": fmean(right) if right else None}
            if decides:
                given = [pair for pair in pairs if level < len(pair[1]["path"])]
                accepted = [self._is_right(*pair, level) for pair in given if pair[1]["path"][level]["accepted"]]
                scores["coverage"] = len(accepted) / max(len(given), 1)
                scores |= {"accepted_precision": fmean(accepted)} if accepted else {}
            levels.append(scores)
        return levels

    def columns(self, path: Sequence[Prediction]) -> dict[str, Any]:
        """A path for a table, in which every row has the cells of every level."""
        steps = [*path, *[dict.fromkeys(path[0])] * (self.depth - len(path))]
        cells = {f"{level}.{key}": value for level, step in enumerate(steps, 1) for key, value in step.items()}
        if "accepted" in path[0]:
            cells["deepest_accepted"] = next((step["label"] for step in reversed(path) if step["accepted"]), None)
        return cells


def describe_levels(acceptance: Acceptance) -> str:
    shares = [one["coverage"] for one in acceptance["levels"]]
    by_level = ", ".join(f"{share:.0%} at level {level}" for level, share in enumerate(shares, 1))
    more = acceptance["more_labels"]
    return (
        f"--target_precision {acceptance['precision']:g}: expect {acceptance['coverage']:.0%} of the answers to be "
        f"accepted whole ({by_level}), by {acceptance['documents']:,} held-out documents."
        + (f" Accepting whole labels would take about {more:,} more labels." if more else "")
    )
