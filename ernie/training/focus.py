"""--combine max: which of a step's segments get a backward pass, and what each is told of the others.

A document's logit is the log-sum-exp of its segments'. A first pass, without gradients, finds them all. Given the
others' log-sum-exp as a constant, a segment can then compute the document's loss alone, and gets exactly its own part
of the gradient. Most parts are tiny, so only a sample is run, each weighted by the inverse of its chance.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from ernie.inference.loop import Engine, NotFinite, read_chains
from ernie.tasks.base import Output
from ernie.tasks.collator import Collator
from ernie.tasks.numerics import softmax
from ernie.tasks.whole_text import WholeTextTask, segment_logits
from reader.batches import Segment

MOST_SEGMENTS = 12  # of a document, in the backward pass
SURE_SHARE = 0.02  # of a document's gradient; a segment with less is never certain to be run
NOTHING = -1e4  # the log-sum-exp of no segments


@dataclass(frozen=True)
class Focus:
    collator: Collator  # narrowed to the segments that are run
    others: dict[tuple[int, int], np.ndarray]  # by a segment's document and number, [K]
    total_weights: np.ndarray  # [documents], of their segments

    def others_of(self, segments: Sequence[Segment]) -> np.ndarray:
        """[B, K]. A segment that is read only for its memory has no loss, so any row will do for it."""
        unused = next(iter(self.others.values()))
        return np.array([self.others.get((one.document, one.number), unused) for one in segments], np.float32)


def focus_on(collator: Collator, engine: Engine) -> Focus:
    task, chosen, others = collator.task, {}, {}
    assert isinstance(task, WholeTextTask)
    for index, (numbers, logits) in enumerate(_first_pass(collator, engine, len(task.label_names))):
        target = task.targets([collator.inputs[index].example])[0]
        errors = np.abs(task.expected(np.logaddexp.reduce(logits)) - target)  # [K], the loss's gradient
        chances = inclusion_chances(softmax(logits.T).T @ errors)
        rows = systematic_sample(chances, np.random.default_rng(collator.seeds[collator.origins[index][0]]))
        chosen[index] = {numbers[row]: 1 / chances[row] for row in rows}
        for row in rows:
            others[index, numbers[row]] = np.logaddexp.reduce(np.delete(logits, row, 0), initial=NOTHING)
    totals = np.array([sum(weights.values()) for weights in chosen.values()], np.float32)
    return Focus(collator.narrowed(chosen), others, totals)


def inclusion_chances(sizes: np.ndarray) -> np.ndarray:
    """In proportion to `sizes`, up to 1. They add up to at least 1 and at most MOST_SEGMENTS."""
    sizes = np.nan_to_num(sizes) + np.finfo(np.float32).tiny
    factor = 1 / (SURE_SHARE * sizes.sum())
    if len(sizes) > MOST_SEGMENTS:  # for each number of certain segments, the factor that leaves the rest their due
        tails = np.cumsum(np.sort(sizes))[::-1][:MOST_SEGMENTS]
        factor = min(factor, ((MOST_SEGMENTS - np.arange(MOST_SEGMENTS)) / tails).max())
    return np.minimum(1.0, factor * sizes)


def systematic_sample(chances: np.ndarray, generator: np.random.Generator) -> list[int]:
    """Each index with its chance, and as many in all as the chances add up to, rounded one way or the other."""
    ends = np.concatenate([[0], np.cumsum(chances)]) + generator.random()
    return np.flatnonzero(np.diff(np.floor(ends))).tolist()


def _first_pass(collator: Collator, engine: Engine, labels: int) -> list[tuple[list[int], np.ndarray]]:
    """For each document, its segments' numbers and their logits [S, K]. One that is alone needs none."""
    numbers = [[one.number for one in collator.scored_segments(index)] for index in range(len(collator.inputs))]
    logits = [np.zeros((len(own), labels)) for own in numbers]
    shares = collator.shares(engine.workers, [index for index, own in enumerate(numbers) if len(own) > 1])
    found: dict[int, list[Output]] = defaultdict(list)
    try:
        jobs = [partial(read_chains, engine, collator, chains) for chains in shares]
        for output in chain.from_iterable(engine.run_all(jobs)):
            found[output.segment.document].append(output)
    except NotFinite:  # so is the step's loss then, and all ranks skip it or stop together
        logits = [own * np.nan for own in logits]
    for index, outputs in found.items():
        logits[index] = segment_logits(sorted(outputs, key=lambda output: output.segment.number))
    return list(zip(numbers, logits, strict=True))
