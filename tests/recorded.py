"""Feeds recorded arrays to our encoders."""

from contextlib import ExitStack
from unittest import mock

import numpy as np

from ernie.models.nn.ernie_doc import ErnieDocLayer
from ernie.models.nn.model import Model
from ernie.models.nn.packing import pack
from ernie.options import ModelOptions
from ernie.tasks.classification import Classification
from ernie.tasks.spec import resolve
from reader.batches import Segment, SegmentBatch
from reader.segments import Window
from tokenization import FullTokenizer

# isort: split
import paddle
from helpers import VOCABULARY


def model_of(weights, **flags):
    task = Classification.of_foreign_head(weights) or Classification(["a", "b"], "mean")
    model = Model(resolve(weights, weights.tokenizer or FullTokenizer(VOCABULARY), task, ModelOptions(**flags)))
    model.load(weights.tensors, "the test")
    return model


def task_term(encoder, slot_ids, own_ids):
    """Some recordings vary the task ids, which the product never does. This adds the term that then remains."""
    without = ErnieDocLayer.scores
    for value in encoder.parameters():
        value.stop_gradient = False

    def scores(layer, query, widths, keys, at):
        bias = (encoder if encoder.config.rel_pos_params_sharing else layer).biases.task
        own, slots = (encoder.task_norm(encoder.tasks(ids)) for ids in (own_ids, slot_ids))
        queries = at.packed.split((query + bias) * encoder.config.head_size**-0.5, layer.heads, widths)
        terms = zip(queries, layer.in_blocks(layer.task, own, slots, at.packed), strict=True)
        added = [paddle.matmul(q, t, transpose_y=True) for q, t in terms]
        return [a + b for a, b in zip(without(layer, query, widths, keys, at), added, strict=True)]

    return mock.patch.object(ErnieDocLayer, "scores", scores)


def run(model, ids, mask, memory=None, type_ids=None, task_ids=None, max_padding=0.0, cls_only=False, output="logits"):
    """Rows of [B, L] arrays in any order -> real positions' states for each row, logits, next memory."""
    config, cls_last = model.spec.config, model.spec.reading.cls_last
    order = np.argsort(-mask.sum(1), kind="stable")
    back = np.argsort(order)
    ids, mask = ids[order], mask[order].astype(bool)
    segments = [Segment(row, 0, Window(0, 0), 0, 1.0, config.memory_len > 0, 999) for row in order]
    types = np.zeros_like(ids) if type_ids is None else type_ids[order]
    packed = pack(SegmentBatch(segments, ids, types, mask, None), cls_last, config.memory_len, max_padding, cls_only)
    rows = np.nonzero(packed.mean_weights.numpy())[1]  # the real positions, row by row
    memory = None if memory is None else [paddle.to_tensor(layer[order]) for layer in memory]
    with ExitStack() as stack:
        if task_ids is not None and task_ids.any():
            own = np.zeros(packed.token_ids.shape, np.int64)
            own[rows] = task_ids[order][mask]
            slots = np.full(len(ids) * config.memory_len, task_ids[0, 0])  # as the original fills them
            stack.enter_context(task_term(model.encoder, paddle.to_tensor(slots), paddle.to_tensor(own)))
        hidden, memory = model.encoder.encode(packed, memory, model.encoder.step_cache())
    logits = paddle.gather(model.head(hidden, packed, lambda x: x)[output], paddle.to_tensor(back))
    states = np.split(hidden.numpy()[rows], np.cumsum(mask.sum(1))[:-1])
    return (
        [states[row] for row in back],
        logits,
        memory and np.stack([layer.numpy()[back] for layer in memory]),
    )


def run_step(model, case, k, **options):
    """Segment k of a recording of ERNIE-Doc, with the memory that the original had."""
    memory = case["memories"][k] if case["memories"][k].any() else None
    return run(model, case["input_ids"][k], case["input_mask"][k], memory, task_ids=case["task_ids"][k], **options)
