"""Feeds recorded arrays to our encoders."""

from dataclasses import replace

import numpy as np

from ernie.blueprint import draw_up
from ernie.encoders.packing import pack
from ernie.network import Network
from ernie.options import ModelOptions
from ernie.tasks.classification import Classification
from reader.batches import Segment, SegmentBatch
from reader.segments import Window
from tokenization import FullTokenizer

# isort: split
import paddle
from helpers import VOCABULARY


def network_of(weights, **flags):
    task = Classification.of_foreign_head(weights) or Classification(["a", "b"], "mean")
    network = Network(draw_up(weights, weights.tokenizer or FullTokenizer(VOCABULARY), task, ModelOptions(**flags)))
    network.load(weights.tensors, "the test")
    return network


def run(
    network, ids, mask, memory=None, type_ids=None, task_ids=None, max_padding=0.0, cls_only=False, output="logits"
):
    """Rows of [B, L] arrays in any order -> real positions' states for each row, logits, next memory."""
    config, cls_last = network.blueprint.config, network.blueprint.reading.cls_last
    order = np.argsort(-mask.sum(1), kind="stable")
    back = np.argsort(order)
    ids, mask = ids[order], mask[order].astype(bool)
    segments = [Segment(row, 0, Window(0, 0), 0, 1.0, config.memory_len > 0, 999) for row in order]
    types = np.zeros_like(ids) if type_ids is None else type_ids[order]
    packed = pack(SegmentBatch(segments, ids, types, mask, None), cls_last, config.memory_len, max_padding, cls_only)
    rows = np.nonzero(packed.mean_weights.numpy())[1]  # the real positions, row by row
    if task_ids is not None and task_ids.any():
        own = np.zeros(packed.token_ids.shape, np.int64)
        own[rows] = task_ids[order][mask]
        slots = np.full(len(ids) * config.memory_len, task_ids[0, 0])  # as the original fills them
        packed = replace(packed, task_ids=paddle.to_tensor(np.concatenate([slots, own])))
    memory = None if memory is None else [paddle.to_tensor(layer[order]) for layer in memory]
    hidden, memory = network.encoder(packed, memory, network.encoder.tables())
    logits = paddle.gather(network.head(hidden, packed, lambda x: x)[output], paddle.to_tensor(back))
    states = np.split(hidden.numpy()[rows], np.cumsum(mask.sum(1))[:-1])
    return (
        [states[row] for row in back],
        logits,
        memory and np.stack([layer.numpy()[back] for layer in memory]),
    )


def run_step(network, case, k, **options):
    """Segment k of a recording of ERNIE-Doc, with the memory that the original had."""
    memory = case["memories"][k] if case["memories"][k].any() else None
    return run(network, case["input_ids"][k], case["input_mask"][k], memory, task_ids=case["task_ids"][k], **options)
