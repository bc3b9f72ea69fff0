"""Encoders and batches on which ways of computing attention are compared, on a CPU and on a GPU."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from helpers import FIXTURES
from recorded import paddle

import ernie
from ernie.models.loading import read_config
from ernie.models.nn.packing import pack
from reader.batches import Segment, SegmentBatch
from reader.segments import Window

LENGTHS = (41, 39, 30, 12, 12, 11, 3)


def encoder_of(family, **changes):
    """Random weights, large enough for attention to be far from uniform."""
    sizes = {
        "vocab_size": 64,
        "hidden_size": 32,
        "num_attention_heads": 2,
        "attention_head_size": 0,
        "max_position_embeddings": 48,
    }
    sizes |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "initializer_range": 0.2}
    folder = FIXTURES / ("huggingface" if family == "bert" else "families") / family
    paddle.seed(0)
    return ernie.models.from_config(replace(read_config(folder), **sizes | changes))


def packed_batch(max_padding, lengths=LENGTHS, cls_last=False):
    """With `cls_last`, padding lies before each row's last position, and the last layer is trimmed to that one."""
    mask = np.arange(max(lengths)) < np.array(lengths)[:, None] - cls_last
    mask[:, -1] |= cls_last
    ids = np.random.default_rng(0).integers(5, 60, mask.shape)
    segments = [Segment(row, 0, Window(0, 0), 0, 1.0, False, 0) for row in range(len(ids))]
    return pack(SegmentBatch(segments, ids, np.zeros_like(ids), mask, None), cls_last, 0, max_padding, cls_last)


def states_and_gradients(encoder, packed, half=None, seed=None):
    """Of the positions that a head could read. `half` is a type of mixed precision, and a `seed` turns dropout on."""
    with paddle.amp.auto_cast(dtype=half) if half else nullcontext():
        hidden, _ = encoder.encode(packed, None, encoder.step_cache(), seed)
    real = paddle.to_tensor(np.nonzero(packed.mean_weights.numpy())[1])
    states = paddle.gather(hidden.astype("float32"), packed.cls_index if packed.cls_last else real)
    weights = np.random.default_rng(1).standard_normal(states.shape, np.float32)
    encoder.clear_gradients()
    (states * paddle.to_tensor(weights)).sum().backward()
    gradients = {name: one.grad.numpy() for name, one in encoder.named_parameters() if one.grad is not None}
    return {"states": states.numpy()} | {name: one for name, one in gradients.items() if not name.endswith("key.bias")}


def assert_close(found, expected, tolerance):
    """Relative to the size of each array."""
    assert found.keys() == expected.keys() and len(expected) > 1
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=0, atol=tolerance * np.abs(values).max(), err_msg=name)
