"""One vector for each segment, pooled from its hidden states. Nothing is trained."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.tasks.base import Document, Example, Output, Prediction, Readout
from reader.batches import SegmentBatch

if TYPE_CHECKING:
    from ernie.tasks.head import Head


@dataclass(frozen=True)
class Embedding(Readout):
    name = "embedding"
    fine_tuned = False
    head_input_names = ("pooled",)

    modes: tuple[str, ...] = ("mean",)  # sentence-transformers' names
    pools_prefix: bool = True

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.embedding.head import PoolingsHead

        return PoolingsHead(self.modes)

    def check(self, example: Example) -> None:
        """Any text or pair will do."""

    def head_inputs(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        starts = np.array([0 if self.pools_prefix else segment.columns[0] for segment in batch.segments])
        return {"pooled": (batch.mask & (np.arange(batch.mask.shape[1]) >= starts[:, None])).astype(np.int64)}

    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        """The document's `vector`: its segments', weighted by their lengths, or for "max" their maximum."""
        widths = [one.segment.width for one in scored]
        parts = {mode: np.array([one.outputs[mode] for one in scored]) for mode in self.modes}
        pooled = [rows.max(0) if mode == "max" else np.average(rows, 0, widths) for mode, rows in parts.items()]
        return {"vector": np.concatenate(pooled).astype(np.float32)}
