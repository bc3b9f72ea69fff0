"""The learning rate at each step, as the original defines it."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    kind: str
    peak: float
    warmup_steps: int
    total_steps: int

    def rate(self, step: int) -> float:
        """`step` counts from 0. Without warm-up the rate is constant."""
        warmup = self.warmup_steps
        if not warmup:
            return self.peak
        if self.kind == "noam_decay":
            return self.peak * min((step + 1) / warmup, math.sqrt(warmup / (step + 1)))
        if step < warmup:
            return self.peak * step / warmup
        return self.peak * max(0.0, 1 - step / self.total_steps)
