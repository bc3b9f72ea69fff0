"""The forward and backward passes of one step on one rank.

Backward runs after every segment batch and no gradient flows through memory, so activations are held for one
batch at a time, however long the documents are.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import paddle
from paddle import Tensor

from ernie.encoders.base import Memory, Tables
from ernie.encoders.packing import Packed
from ernie.network import Network
from ernie.tasks.head import Tensors
from ernie.threads import side_by_side, worker_count
from ernie.training.precision import Precision
from ernie.workload import Workload
from reader.batches import Chain, Segment, SegmentBatch


@dataclass(frozen=True)
class _Step:
    workload: Workload
    tables: Tables
    vocabulary: np.ndarray  # the ids that `tables.words` holds
    loss_factor: float


@dataclass(frozen=True)
class _Lesson:
    """A batch on the device. One without targets is a first reading, which only fills the memory."""

    segments: list[Segment]
    packed: Packed
    targets: Tensors | None
    weights: Tensor | None
    loss_factor: float


@dataclass
class _Share:
    """What one worker gathers in a step."""

    tables: Tables  # its own leaves, for their gradients
    loss: Tensor  # stays on the device, so that no batch waits for the one before
    kept: list[tuple[list[Segment], Tensors, Tensors]] = field(default_factory=list)  # with outputs and targets


class Gradients:
    def __init__(self, network: Network, precision: Precision) -> None:
        self._precision = precision
        workers = worker_count(network.blueprint.config, network.on_cpu)
        self._networks = [network, *(network.twin() for _ in range(workers - 1))]

    def accumulate(self, workload: Workload, loss_factor: float, seed: tuple[int, int, int]) -> float:
        """Add the gradient of the workload's summed loss, times `loss_factor`, and return that sum.

        `seed` is the run's seed, the step and the rank.
        """
        if not workload.passages:
            return 0.0
        network = self._networks[0]
        vocabulary = workload.vocabulary()
        # The tables stay in float32, as they gather the gradient of every batch. All ranks drop them alike.
        paddle.seed(_one_number(seed[:2]))
        tables = network.encoder.tables(paddle.to_tensor(vocabulary), (*seed[:2], 0))
        paddle.seed(_one_number(seed))
        step = _Step(workload, tables, vocabulary, loss_factor)
        shares = workload.shares(len(self._networks))
        results = side_by_side([
            partial(self._read, self._networks[worker], chains, step, (*seed[:2], 1 + seed[2], worker))
            for worker, chains in enumerate(shares)
        ])  # fmt: skip
        if network.head.passage_outputs:
            self._learn_passages(results, step)

        # Each worker has gathered a gradient for the tables; one backward pass carries it to the weights.
        pairs = [
            (table, paddle.add_n(found))
            for table, *copies in zip(_flat(tables), *(_flat(share.tables) for share in results), strict=True)
            if (found := [copy.grad for copy in copies if copy.grad is not None])
        ]
        for twin in self._networks[1 : len(shares)]:
            pairs += _hand_over(twin, network)
        sources = [source * 1 for source, _ in pairs]  # distinct tensors, even where layers share a parameter
        paddle.autograd.backward(sources, [gradient for _, gradient in pairs])
        return sum(share.loss.item() for share in results)

    def _read(self, network: Network, chains: list[Chain], step: _Step, seed: tuple[int, ...]) -> _Share:
        tables = Tables(_leaf(step.tables.words), [tuple(map(_leaf, layer)) for layer in step.tables.layers])
        share = _Share(tables, paddle.zeros([]))
        memory, number = None, 0
        for batches in step.workload.ahead(chains):
            for lesson in [self._lesson(network, batch, step) for batch in batches]:
                memory = self._learn(network, lesson, memory, share, (*seed, number))
                number += 1
        return share

    def _lesson(self, network: Network, batch: SegmentBatch, step: _Step) -> _Lesson:
        packed = network.pack(batch, step.vocabulary)
        if not batch.weights.any():
            return _Lesson(batch.segments, packed, None, None, 0.0)
        passages = step.workload.passages
        targets = step.workload.task.batch_targets(passages, batch)
        weights = batch.weights * np.array([passages[index].weight for index in batch.documents], np.float32)
        tensors = {name: paddle.to_tensor(array) for name, array in targets.items()}
        return _Lesson(batch.segments, packed, tensors, paddle.to_tensor(weights), step.loss_factor)

    def _learn(
        self, network: Network, lesson: _Lesson, memory: Memory | None, share: _Share, seed: tuple[int, ...]
    ) -> Memory | None:
        """Forward and backward on one batch. Its graph dies with this call, before the next one is built."""
        with paddle.set_grad_enabled(lesson.targets is not None), self._precision.autocast():
            outputs, memory = network(lesson.packed, memory, share.tables, seed)
        if lesson.targets is None:
            return memory
        loss = (network.head.loss(outputs, lesson.targets) * lesson.weights).sum()
        self._precision.scale(loss * lesson.loss_factor).backward()
        share.loss = share.loss + loss.detach()
        if names := network.head.passage_outputs:
            kept = {name: value if name in names else value.detach() for name, value in outputs.items()}
            share.kept.append((lesson.segments, kept, lesson.targets))
        return memory

    def _learn_passages(self, shares: list[_Share], step: _Step) -> None:
        """Backward on the loss that needs all of a passage's segments, whichever workers read them."""
        batches, *tensors = zip(*(kept for share in shares for kept in share.kept), strict=True)
        outputs, targets = map(_joined, tensors)
        by_passage: dict[int, dict[int, Segment]] = defaultdict(dict)
        for row, segment in enumerate(segment for batch in batches for segment in batch):
            if segment.weight:
                by_passage[segment.document][row] = segment
        losses = []
        for index, own in by_passage.items():
            rows = paddle.to_tensor(list(own))
            loss = self._networks[0].head.passage_loss(_rows(outputs, rows), _rows(targets, rows), list(own.values()))
            losses.append(loss * step.workload.passages[index].weight)
        self._precision.scale(paddle.add_n(losses) * step.loss_factor).backward()


def _joined(batches: Sequence[Tensors]) -> Tensors:
    return {name: paddle.concat([batch[name] for batch in batches]) for name in batches[0]}


def _rows(tensors: Tensors, rows: Tensor) -> Tensors:
    return {name: paddle.gather(tensor, rows) for name, tensor in tensors.items()}


@paddle.no_grad()
def _hand_over(twin: Network, network: Network) -> list[tuple[Tensor, Tensor]]:
    """Add a twin's gradients to the network's, and return those that have nothing to be added to yet."""
    firsts = []
    for ours, theirs in zip(network.parameters(), twin.parameters(), strict=True):
        if theirs.grad is None:
            continue
        if ours.grad is None:
            firsts.append((ours, theirs.grad.clone()))
        else:
            ours.grad.add_(theirs.grad)
        theirs.clear_gradient(False)
    return firsts


def _leaf(tensor: Tensor) -> Tensor:
    leaf = tensor.detach()
    leaf.stop_gradient = False
    return leaf


def _flat(tables: Tables) -> list[Tensor]:
    return [tables.words, *(tensor for layer in tables.layers for tensor in layer)]


def _one_number(seed: tuple[int, ...]) -> int:
    return int(np.random.SeedSequence(seed).generate_state(1)[0] >> 1)
