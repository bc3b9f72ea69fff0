"""Attention over packed segments, one head and a tile of queries at a time, so that scores stay in the cache.

A segment has Q queries, which are its last positions, and K keys: M from the memory, then its own W. With
`distances`, the scores have ERNIE-Doc's term for the position of the key relative to the query.
"""

from typing import Any, NamedTuple

import numpy as np

from ernie.kernels.primitives import F, exp, highest, kernel, product

Array = np.ndarray

TILE = 128


class Layout(NamedTuple):
    counts: Array  # [B], each segment's Q
    widths: Array  # [B], its W
    heads: int
    slots: int  # M
    scale: float
    cls_position: int  # where a last [CLS] stands, however short its segment; -1 without one
    least_draw: int  # a weight with a lower draw is dropped
    keep_scale: float
    sgemm: int


class Inputs(NamedTuple):
    """Or their gradients. Those that a model lacks are empty."""

    query: Array  # [all Q, H]
    key: Array  # [all W, H], as is the next
    value: Array
    memory_key: Array  # [B * M, H], as is the next
    memory_value: Array
    distances: Array  # [h, 2L + M, d], earliest key first
    content_bias: Array  # [H], as is the next
    position_bias: Array


@kernel
def forward(at: Layout, given: Inputs, draws: Array, weights: Array, out: Array) -> None:
    """`draws` and `weights` are [h, Q, K] for each segment, flat, or empty. A dropped weight is stored negated."""
    size, most = given.query.shape[1] // at.heads, at.slots + at.widths.max()
    keys, values, queries = np.empty((most, size), F), np.empty((most, size), F), np.empty((TILE, size), F)
    scratch, spans = np.empty(TILE * most, F), np.empty(TILE * (most + TILE), F)
    first_query = first_key = place = 0
    for segment in range(len(at.counts)):
        count, length = at.counts[segment], at.slots + at.widths[segment]
        for head in range(at.heads):
            left = head * size
            _gather(given.memory_key, given.key, segment * at.slots, at.slots, first_key, left, keys[:length])
            _gather(given.memory_value, given.value, segment * at.slots, at.slots, first_key, left, values[:length])
            for start in range(0, count, TILE):
                rows, top = min(TILE, count - start), first_query + start
                scores, own = scratch[: rows * length].reshape(rows, length), queries[:rows]
                _scaled(given.query, top, left, given.content_bias, at.scale, own)
                product(at.sgemm, own, False, keys[:length], True, scores, 0.0)
                if len(given.distances):
                    _scaled(given.query, top, left, given.position_bias, at.scale, own)
                    _add_positions(at, own, given.distances[head], length - count + start, spans, scores)
                _softmax(scores)
                flat = scratch[: rows * length]
                _drop(at, draws[place : place + len(flat)], flat, weights[place : place + len(flat)])
                product(at.sgemm, scores, False, values[:length], False, out[top : top + rows, left : left + size], 0.0)
                place += len(flat)
        first_query, first_key = first_query + count, first_key + at.widths[segment]


@kernel
def backward(at: Layout, given: Inputs, weights: Array, grad: Array, grads: Inputs) -> None:
    """`grads` start as zeros."""
    size, most = given.query.shape[1] // at.heads, at.slots + at.widths.max()
    keys, values, queries = np.empty((most, size), F), np.empty((most, size), F), np.empty((TILE, size), F)
    key_grads, value_grads, query_grads = np.empty_like(keys), np.empty_like(keys), np.empty_like(queries)
    scratch, kept, spans = np.empty(TILE * most, F), np.empty(TILE * most, F), np.empty(TILE * (most + TILE), F)
    first_query = first_key = place = 0
    for segment in range(len(at.counts)):
        count, length, slot = at.counts[segment], at.slots + at.widths[segment], segment * at.slots
        for head in range(at.heads):
            left = head * size
            _gather(given.memory_key, given.key, slot, at.slots, first_key, left, keys[:length])
            _gather(given.memory_value, given.value, slot, at.slots, first_key, left, values[:length])
            for start in range(0, count, TILE):
                rows, top, keep = min(TILE, count - start), first_query + start, 1.0 * (start > 0)
                slopes, used = (
                    scratch[: rows * length].reshape(rows, length),
                    kept[: rows * length].reshape(rows, length),
                )
                own, own_grads, above = queries[:rows], query_grads[:rows], grad[top : top + rows, left : left + size]
                product(at.sgemm, above, False, values[:length], True, slopes, 0.0)
                _softmax_backward(
                    weights[place : place + rows * length].reshape(rows, length), at.keep_scale, slopes, used
                )
                product(at.sgemm, used, True, above, False, value_grads[:length], keep)
                _scaled(given.query, top, left, given.content_bias, at.scale, own)
                product(at.sgemm, slopes, True, own, False, key_grads[:length], keep)
                product(at.sgemm, slopes, False, keys[:length], False, own_grads, 0.0)
                _scaled_backward(own_grads, at.scale, top, left, grads.query, grads.content_bias)
                if len(given.distances):
                    _scaled(given.query, top, left, given.position_bias, at.scale, own)
                    first = length - count + start
                    _positions_backward(
                        at, own, given.distances[head], first, spans, slopes, own_grads, grads.distances[head]
                    )
                    _scaled_backward(own_grads, at.scale, top, left, grads.query, grads.position_bias)
                place += rows * length
            _scatter(key_grads[:length], slot, at.slots, first_key, left, grads.memory_key, grads.key)
            _scatter(value_grads[:length], slot, at.slots, first_key, left, grads.memory_value, grads.value)
        first_query, first_key = first_query + count, first_key + at.widths[segment]


@kernel
def _copy(source: Array, target: Array) -> None:
    for at in range(len(target)):
        target[at] = source[at]


@kernel
def _gather(memory: Array, own: Array, slot: int, slots: int, first: int, left: int, out: Array) -> None:
    """One head's keys or values [K, d]."""
    for row in range(len(out)):
        _copy((memory[slot + row] if row < slots else own[first + row - slots])[left:], out[row])


@kernel
def _scatter(found: Array, slot: int, slots: int, first: int, left: int, memory: Array, own: Array) -> None:
    for row in range(len(found)):
        _copy(
            found[row], (memory[slot + row] if row < slots else own[first + row - slots])[left : left + found.shape[1]]
        )


@kernel
def _scaled(query: Array, top: int, left: int, bias: Array, scale: float, out: Array) -> None:
    added = bias[left:]
    for row in range(len(out)):
        source, target = query[top + row][left:], out[row]
        for at in range(len(target)):
            target[at] = (source[at] + added[at]) * F(scale)


@kernel
def _scaled_backward(found: Array, scale: float, top: int, left: int, query_grad: Array, bias_grad: Array) -> None:
    added = bias_grad[left:]
    for row in range(len(found)):
        source, target = found[row], query_grad[top + row][left:]
        for at in range(len(source)):
            target[at] += source[at] * F(scale)
            added[at] += source[at] * F(scale)


@kernel
def _softmax(scores: Array) -> None:
    for index in range(len(scores)):
        row, total = scores[index], F(0)
        top = highest(row)
        for at in range(len(row)):
            row[at] = exp(row[at] - top)
            total += row[at]
        inverse = F(1) / total
        for at in range(len(row)):
            row[at] *= inverse


@kernel
def _drop(at: Layout, draws: Array, weights: Array, stored: Array) -> None:
    if len(draws):
        least, scale = np.uint16(at.least_draw), F(at.keep_scale)
        for index in range(len(stored)):
            stored[index] = weights[index] if draws[index] >= least else -weights[index]
        for index in range(len(draws)):
            weights[index] *= scale if draws[index] >= least else F(0)
    else:
        _copy(weights, stored)


@kernel
def _softmax_backward(stored: Array, keep_scale: float, slopes: Array, used: Array) -> None:
    """`slopes` go in for the weights after dropout, which come out in `used`, and come out for the scores."""
    for index in range(len(stored)):
        weights, row, kept, total = stored[index], slopes[index], used[index], F(0)
        for at in range(len(row)):
            kept[at] = F(0) if weights[at] < 0 else weights[at] * F(keep_scale)
            row[at] *= kept[at]
            total += row[at]
        for at in range(len(row)):
            row[at] -= abs(weights[at]) * total


@kernel
def _reach(at: Layout, distances: Array, first: int, rows: int, length: int) -> tuple[int, int, int, int]:
    """Of a tile whose first query is key number `first`: its queries and the keys that are not a last [CLS], the
    distance of the first key from the last such query, and that of [CLS] from the first. Each as a row of `distances`.
    """
    zero, keys = (len(distances) + at.slots) // 2 - 1, length - (at.cls_position >= 0)
    texts = min(rows, keys - first)
    return texts, keys, zero - (first + texts - 1), zero + at.cls_position + at.slots - first


@kernel
def _add_positions(at: Layout, queries: Array, distances: Array, first: int, spans: Array, scores: Array) -> None:
    texts, keys, lowest, to_cls = _reach(at, distances, first, len(scores), scores.shape[1])
    if texts:
        span = spans[: texts * (keys + texts - 1)].reshape(texts, keys + texts - 1)
        product(at.sgemm, queries[:texts], False, distances[lowest : lowest + span.shape[1]], True, span, 0.0)
        for index in range(texts):
            row, shifted = scores[index], span[index][texts - 1 - index :]
            for key in range(keys):
                row[key] += shifted[key]
            if keys < len(row):
                row[keys] += _dot(queries[index], distances[to_cls - index])
    if texts < len(scores):  # from [CLS], the first memory slot is as far back as the distances go
        for key in range(keys + 1):
            scores[texts, key] += _dot(queries[texts], distances[key if key < keys else at.cls_position + at.slots])


@kernel
def _positions_backward(
    at: Layout, queries: Array, distances: Array, first: int, spans: Array, slopes: Array, found: Array, grads: Array
) -> None:
    """The queries' gradients go into `found`, and those of the distances are added to `grads`."""
    texts, keys, lowest, to_cls = _reach(at, distances, first, len(slopes), slopes.shape[1])
    if texts:
        span = spans[: texts * (keys + texts - 1)].reshape(texts, keys + texts - 1)
        span[:] = 0
        for index in range(texts):
            _copy(slopes[index], span[index][texts - 1 - index : texts - 1 - index + keys])
        product(at.sgemm, span, False, distances[lowest : lowest + span.shape[1]], False, found[:texts], 0.0)
        product(at.sgemm, span, True, queries[:texts], False, grads[lowest : lowest + span.shape[1]], 1.0)
        for index in range(texts if keys < slopes.shape[1] else 0):
            _dot_backward(
                slopes[index, keys], queries[index], distances[to_cls - index], found[index], grads[to_cls - index]
            )
    if texts < len(slopes):
        found[texts] = 0
        for key in range(keys + 1):
            row = key if key < keys else at.cls_position + at.slots
            _dot_backward(slopes[texts, key], queries[texts], distances[row], found[texts], grads[row])


@kernel
def _dot(one: Array, other: Array) -> Any:
    total = F(0)
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@kernel
def _dot_backward(slope: Any, one: Array, other: Array, one_grad: Array, other_grad: Array) -> None:
    for at in range(len(one)):
        one_grad[at] += slope * other[at]
        other_grad[at] += slope * one[at]
