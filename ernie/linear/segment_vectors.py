"""A frozen encoder's vectors for some or all of the segments of some documents."""

from dataclasses import dataclass

import numpy as np

from ernie.linear.smooth_max import passages_of


@dataclass(frozen=True)
class SegmentVectors:
    segments: np.ndarray  # [S, H], by document
    widths: np.ndarray  # [S], each segment's weight in its document's mean
    bounds: np.ndarray  # [documents + 1], where each document's segments start

    @property
    def read(self) -> np.ndarray:
        """[documents], whether any of a document's segments was read."""
        return np.diff(self.bounds) > 0

    def __getitem__(self, documents: np.ndarray) -> "SegmentVectors":
        rows, bounds = passages_of(self.bounds, documents)
        return SegmentVectors(self.segments[rows], self.widths[rows], bounds)

    def means(self) -> np.ndarray:
        """[documents, H]. A document that was not read gets the mean of the others."""
        starts = self.bounds[:-1][self.read]
        sums = np.add.reduceat(self.segments * self.widths[:, None], starts)
        own = sums / np.add.reduceat(self.widths, starts)[:, None]
        means = np.tile(own.mean(0), (len(self.read), 1))
        means[self.read] = own
        return means.astype(np.float32)
