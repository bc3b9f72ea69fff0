"""How the scores of a document's segments become one set of probabilities."""

from collections.abc import Sequence

import numpy as np

from ernie.tasks.base import Output
from ernie.tasks.numerics import softmax
from ernie.tasks.whole_text import segment_logits
from reader.batches import Segment

PLACES = 3  # a segment's attention is a score of its own, plus one if it comes first, plus one if it comes last


def combined(method: str, scored: Sequence[Output]) -> np.ndarray:
    """[labels]"""
    logits, segments = segment_logits(scored), [one.segment for one in scored]
    if method == "max":
        return softmax(np.logaddexp.reduce(logits))
    if method == "attention":
        attention = np.array([one.outputs["attention"] for one in scored], np.float64)
        return softmax(softmax((attention * places(segments)).sum(1)) @ logits)
    widths = [segment.width for segment in segments] if method == "length" else None
    return np.average(softmax(logits), axis=0, weights=widths)


def places(segments: Sequence[Segment]) -> np.ndarray:
    """[segments, PLACES]: which of its attention scores count for each segment of one document."""
    windows = [segment.window for segment in segments]
    first, last = min(windows), max(windows)
    return np.array([(True, window == first, window == last) for window in windows], np.float32)
