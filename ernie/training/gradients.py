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

from ernie.inference.paddle_engine import PaddleEngine
from ernie.models.nn.cpu import training_step
from ernie.models.nn.encoder import Memory, StepCache
from ernie.models.nn.model import Model
from ernie.models.nn.packing import Packed
from ernie.runtime.threads import side_by_side, worker_count
from ernie.tasks.collator import Collator
from ernie.tasks.head import Tensors
from ernie.training.focus import Focus, focus_on
from ernie.training.precision import Precision
from reader.batches import Chain, Segment, SegmentBatch


@dataclass(frozen=True)
class _Step:
    collator: Collator
    cache: StepCache
    vocabulary: np.ndarray  # the ids that `cache.words` holds
    loss_factor: float
    focus: Focus | None


@dataclass(frozen=True)
class MicroBatch:
    """A batch on the device. One without targets is a first reading, which only fills the memory."""

    segments: list[Segment]
    packed: Packed
    targets: Tensors | None
    weights: Tensor | None
    loss_factor: float
    shares: Tensor | None = None  # of the loss that is reported, where they are not the `weights`


@dataclass
class _Share:
    """What one worker gathers in a step."""

    cache: StepCache  # its own leaves, for their gradients
    loss: Tensor  # stays on the device, so that no batch waits for the one before
    kept: list[tuple[list[Segment], Tensors, Tensors]] = field(default_factory=list)  # with outputs and targets


class Gradients:
    def __init__(self, model: Model, precision: Precision) -> None:
        self._precision = precision
        model.warm_up()
        workers = model.workers or worker_count(model.spec.config.hidden_size, model.on_cpu)
        self._replicas = [model, *(model.replica() for _ in range(workers - 1))]

    def accumulate(self, collator: Collator, loss_factor: float, seed: tuple[int, int, int]) -> float:
        """Add the gradient of these documents' summed loss, times `loss_factor`, and return that sum.

        `seed` is the run's seed, the step and the rank.
        """
        if not collator.inputs:
            return 0.0
        for replica in self._replicas:
            replica.round_products(self._precision.rounds_products)
        try:
            with training_step():
                return self._accumulate(collator, loss_factor, seed)
        finally:
            self._replicas[0].round_products(False)  # evaluation is in float32, as prediction is

    def _accumulate(self, collator: Collator, loss_factor: float, seed: tuple[int, int, int]) -> float:
        model, focus = self._replicas[0], None
        if collator.task.takes_maximum:
            engine = PaddleEngine(model)
            with self._precision.autocast():
                focus = focus_on(collator, engine)
            collator = focus.collator
        vocabulary = collator.vocabulary()
        # The cache stays in float32, as it gathers the gradient of every batch. Its dropout is the same on all ranks.
        paddle.seed(_one_number(seed[:2]))
        cache = model.encoder.step_cache(paddle.to_tensor(vocabulary), (*seed[:2], 0))
        paddle.seed(_one_number(seed))
        step = _Step(collator, cache, vocabulary, loss_factor, focus)
        shares = collator.shares(len(self._replicas))
        results = side_by_side([
            partial(self._read, self._replicas[worker], chains, step, (*seed[:2], 1 + seed[2], worker))
            for worker, chains in enumerate(shares)
        ])  # fmt: skip
        if model.head.document_outputs:
            self._learn_documents(results, step)

        # Each worker has gathered a gradient for the cache; one backward pass carries it to the weights.
        pairs = [
            (table, paddle.add_n(found))
            for table, *copies in zip(_flat(cache), *(_flat(share.cache) for share in results), strict=True)
            if (found := [copy.grad for copy in copies if copy.grad is not None])
        ]
        for replica in self._replicas[1 : len(shares)]:
            pairs += _hand_over(replica, model)
        sources = [source * 1 for source, _ in pairs]  # distinct tensors, even where layers share a parameter
        if pairs:
            paddle.autograd.backward(sources, [gradient for _, gradient in pairs])
        return sum(share.loss.item() for share in results)

    def _read(self, model: Model, chains: list[Chain], step: _Step, seed: tuple[int, ...]) -> _Share:
        cache = StepCache(_leaf(step.cache.words), [tuple(map(_leaf, layer)) for layer in step.cache.layers])
        share = _Share(cache, paddle.zeros([]))
        memory, number = None, 0
        for batches in step.collator.ahead(chains):
            for batch in [self._micro_batch(model, one, step) for one in batches]:
                memory = self._learn(model, batch, memory, share, (*seed, number))
                number += 1
        return share

    def _micro_batch(self, model: Model, batch: SegmentBatch, step: _Step) -> MicroBatch:
        packed = model.pack(batch, step.vocabulary)
        if not batch.weights.any():
            return MicroBatch(batch.segments, packed, None, None, 0.0)
        inputs = step.collator.inputs
        targets = step.collator.task.batch_targets(inputs, batch)
        weights = batch.weights * np.array([inputs[index].weight for index in batch.documents], np.float32)
        shares = None
        if step.focus:  # each segment has its document's whole loss, and only its own part of the gradient
            targets["others"] = step.focus.others_of(batch.segments)
            shares = paddle.to_tensor(weights / step.focus.total_weights[batch.documents])
        tensors = {name: paddle.to_tensor(array) for name, array in targets.items()}
        return MicroBatch(batch.segments, packed, tensors, paddle.to_tensor(weights), step.loss_factor, shares)

    def _learn(
        self, model: Model, batch: MicroBatch, memory: Memory | None, share: _Share, seed: tuple[int, ...]
    ) -> Memory | None:
        """Forward and backward on one batch. Its graph dies with this call, before the next one is built."""
        with paddle.set_grad_enabled(batch.targets is not None), self._precision.autocast():
            outputs, memory = model(batch.packed, memory, share.cache, seed)
        if batch.targets is None:
            return memory
        losses = model.head.loss(outputs, batch.targets)
        loss = (losses * batch.weights).sum()
        self._precision.scale(loss * batch.loss_factor).backward()
        share.loss = share.loss + (loss if batch.shares is None else (losses * batch.shares).sum()).detach()
        if names := model.head.document_outputs:
            kept = {name: value if name in names else value.detach() for name, value in outputs.items()}
            share.kept.append((batch.segments, kept, batch.targets))
        return memory

    def _learn_documents(self, shares: list[_Share], step: _Step) -> None:
        """Backward on the loss that needs all of a document's segments, whichever workers read them."""
        batches, *tensors = zip(*(kept for share in shares for kept in share.kept), strict=True)
        outputs, targets = map(_joined, tensors)
        by_document: dict[int, dict[int, Segment]] = defaultdict(dict)
        for row, segment in enumerate(segment for batch in batches for segment in batch):
            if segment.weight:
                by_document[segment.document][row] = segment
        losses = []
        for index, own in by_document.items():
            rows = paddle.to_tensor(list(own))
            loss = self._replicas[0].head.document_loss(_rows(outputs, rows), _rows(targets, rows), list(own.values()))
            losses.append(loss * step.collator.inputs[index].weight)
        self._precision.scale(paddle.add_n(losses) * step.loss_factor).backward()


def _joined(batches: Sequence[Tensors]) -> Tensors:
    return {name: paddle.concat([batch[name] for batch in batches]) for name in batches[0]}


def _rows(tensors: Tensors, rows: Tensor) -> Tensors:
    return {name: paddle.gather(tensor, rows) for name, tensor in tensors.items()}


@paddle.no_grad()
def _hand_over(replica: Model, model: Model) -> list[tuple[Tensor, Tensor]]:
    """Add a replica's gradients to the model's, and return those that have nothing to be added to yet."""
    firsts = []
    for ours, theirs in zip(model.parameters(), replica.parameters(), strict=True):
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
    leaf.stop_gradient = tensor.stop_gradient
    return leaf


def _flat(cache: StepCache) -> list[Tensor]:
    return [cache.words, *(tensor for layer in cache.layers for tensor in layer)]


def _one_number(seed: tuple[int, ...]) -> int:
    return int(np.random.SeedSequence(seed).generate_state(1)[0] >> 1)
